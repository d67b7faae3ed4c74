package budget

import "slices"

// Results that are half read and scripts that are half grown could fill the budget and then all wait for each other.
// So a claim that does not fit may overdraw: it moves outside the budget, and grows there up to its own limit.
//
// Few claims may do so at a time, and those have different callers and read from different servers, so that no one
// party can keep the others from it by stalling. A claim's overdraft also serves its parts, one at a time.

// The two kinds are requests and shared streams. Each may wait for the other, so neither may take every overdraft.
const (
	maxOverdraftsOfAKind = 2
	maxOverdrafts        = 3
)

// grow adds n bytes if the work can be finished: because it fits with the bytes to come, or because it may overdraw.
func (c *Claim) grow(n, toCome int) bool {
	switch {
	case c.outside > 0 && c.isOverdrawn():
		c.add(0, n)
	case c.fits(n + toCome):
		c.add(n, 0)
	case !c.mayOverdraw():
		return false
	case c.fits(n):
		c.add(n, 0) // what is only declared may never come
	default:
		c.overdraw(n)
	}
	return true
}

func (c *Claim) isOverdrawn() bool {
	if c.parent != nil {
		return c.parent.overdrawnPart == c
	}
	return slices.Contains(c.budget.overdrafts, c)
}

func (c *Claim) mayOverdraw() bool {
	root := c
	for ; root.parent != nil; root = root.parent {
		if other := root.parent.overdrawnPart; other != nil && other != root {
			return false
		}
	}
	overdrafts := c.budget.overdrafts
	if slices.Contains(overdrafts, root) {
		return true
	}
	ofItsKind := 0
	for _, other := range overdrafts {
		if root.sharesCaller(other) || c.sharesServer(other) {
			return false
		}
		if other.reads == root.reads {
			ofItsKind++
		}
	}
	return ofItsKind < maxOverdraftsOfAKind && len(overdrafts) < maxOverdrafts
}

// sharesCaller leaves out parked calls, each of which needs its caller's retry beside it.
func (c *Claim) sharesCaller(overdrawn *Claim) bool {
	return c.callerName != "" && c.callerName == overdrawn.callerName && !c.parked && !overdrawn.parked
}

func (c *Claim) sharesServer(overdrawn *Claim) bool {
	for overdrawn.overdrawnPart != nil {
		overdrawn = overdrawn.overdrawnPart
	}
	return c.reads && overdrawn.reads && c.serverName == overdrawn.serverName
}

// overdraw moves the claim outside the budget, with n more bytes.
func (c *Claim) overdraw(n int) {
	c.add(-c.inside, c.inside+n)
	for ; c.parent != nil; c = c.parent {
		c.parent.overdrawnPart = c
	}
	if !c.isOverdrawn() {
		c.budget.overdrafts = append(c.budget.overdrafts, c)
	}
}

// endOverdraft gives up that of the claim, and of each claim above it, unless they still use it.
func (c *Claim) endOverdraft() {
	for ; c != nil && c.outside == 0 && c.overdrawnPart == nil && c.isOverdrawn(); c = c.parent {
		c.budget.tryAllWaiters()
		if c.parent != nil {
			c.parent.overdrawnPart = nil
			continue
		}
		b := c.budget
		b.overdrafts = slices.DeleteFunc(b.overdrafts, func(other *Claim) bool { return other == c })
	}
}
