package budget

import (
	"context"
	"sync"
	"time"
)

// Claim is what one request holds, with its result. A nil or released Claim takes anything and holds nothing.
// Its methods that are not exported are called with the budget's lock held, unless they say otherwise.
type Claim struct {
	budget *Budget
	// parent is the claim that this is a part of, if any.
	parent                             *Claim
	tenantName, callerName, serverName string
	// The accounts are opened when the claim first asks for room.
	tenant, caller, server *account

	// inside is what the claim holds of the budget, and outside what it holds beyond that.
	inside, outside int
	// scriptStart is what the claim has added to its tenant's started.
	scriptStart int
	// overdrawnPart is the one part that may use the claim's overdraft.
	overdrawnPart *Claim
	// spill is the call's answer, while that waits on disk.
	spill *spill
	// keepers counts the releases that are still to come after the next.
	keepers int32

	opened, released, parked bool
	// starved reports that the call has ended while its answer waited for room.
	starved bool
	// reads reports that the claim is a Meter's.
	reads bool
}

// Claim returns an empty claim of a caller.
func (b *Budget) Claim(tenant, caller string) *Claim {
	if b == nil {
		return nil
	}
	return &Claim{budget: b, tenantName: tenant, callerName: caller}
}

// Part returns an empty claim for work that c's request waits for, such as a script or a call in a batch. It is
// released by itself. It never waits for an overdraft that c holds, since c would hold that until the work is done.
func (c *Claim) Part() *Claim {
	if c == nil {
		return nil
	}
	return &Claim{budget: c.budget, parent: c, tenantName: c.tenantName, callerName: c.callerName}
}

type contextKey struct{}

// With returns a context whose work is charged to a claim.
func With(ctx context.Context, c *Claim) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns the claim that a context's work is charged to, or nil.
func From(ctx context.Context) *Claim {
	c, _ := ctx.Value(contextKey{}).(*Claim)
	return c
}

// lock takes the budget's lock and opens the accounts. For a nil or released claim it only reports false.
func (c *Claim) lock() bool {
	if c == nil || c.budget == nil {
		return false
	}
	b := c.budget
	b.mu.Lock()
	if c.released {
		b.mu.Unlock()
		return false
	}
	c.open()
	return true
}

func (c *Claim) unlock() {
	c.budget.serveWaiters()
	c.budget.mu.Unlock()
}

func (c *Claim) open() {
	if c.opened {
		return
	}
	c.opened = true
	c.tenant = c.budget.tenants.open(c.tenantName)
	c.caller = c.budget.callers.open(c.callerName)
	c.server = c.budget.servers.open(c.serverName)
}

// fits is the rule of sharing: n more bytes must leave free the mean of what the claim's tenant, caller and server
// then hold. So whoever holds most is stopped first, while there is still room for those that hold less.
func (c *Claim) fits(n int) bool {
	held := 0
	for _, a := range [...]*account{c.tenant, c.caller, c.server} {
		if a != nil {
			held += a.held + n
		}
	}
	if c.isSharedStream() {
		held += c.heldByUnknownOwner(n)
	}
	return 3*(c.budget.free-n) >= held
}

func (c *Claim) isSharedStream() bool { return c.reads && c.parent == nil }

// heldByUnknownOwner stands in for the accounts that a shared stream lacks, since it does not know whose answer it reads.
// The caller may hold all that its tenant does. An unknown tenant may hold all that is in use, and its caller that answer.
func (c *Claim) heldByUnknownOwner(n int) int {
	if c.tenant != nil {
		return c.tenant.held + n
	}
	return c.budget.size - c.budget.free + c.inside + 2*n
}

// add counts bytes, which may be negative. Those outside the budget count against their caller alone.
func (c *Claim) add(inside, outside int) {
	c.inside += inside
	c.outside += outside
	c.budget.free -= inside
	c.budget.freed += max(-inside, -outside, 0)
	c.tenant.add(inside)
	c.server.add(inside)
	c.caller.add(inside + outside)
}

func (c *Claim) size() int { return c.inside + c.outside }

// setServer moves the claim to the account of a server or, with the empty name, off any.
func (c *Claim) setServer(name string) {
	c.server.add(-c.inside)
	c.server.close()
	if c.server != nil {
		c.budget.freed += c.inside
	}
	c.serverName = name
	c.server = c.budget.servers.open(name)
	c.server.add(c.inside)
}

// Take adds n bytes for a request whose server is not known yet, or returns ErrFull.
func (c *Claim) Take(n int) error { return c.take(n, 0) }

// take is Take for a request that has declared more bytes to come. The lock is not held.
func (c *Claim) take(n, toCome int) error {
	if !c.lock() {
		return nil
	}
	taken := c.takeForRequest(n, toCome)
	c.unlock()
	if !taken {
		return c.refuse()
	}
	return nil
}

func (c *Claim) takeForRequest(n, toCome int) bool {
	switch {
	case c.fits(n + toCome):
		c.add(n, 0)
		return true
	case c.parent != nil && c.parent.isOverdrawn():
		c.add(0, n) // the parts of a batch, which are few and small
		return true
	}
	// Only its retry, which repeats the arguments, can end a parked call.
	mayFreeMemory := c.caller != nil && c.caller.parked > 0
	return (mayFreeMemory || c.isLoneAndLarge(n+toCome)) && c.grow(n, toCome)
}

// isLoneAndLarge reports whether a request of n more bytes is kept out by its size, and not by a flood of its caller's.
func (c *Claim) isLoneAndLarge(n int) bool {
	return c.size()+n > Small && c.caller.holds()-c.size() <= c.budget.size/8
}

// Admit adds n bytes for a call, and counts the whole claim toward its server. If the call does not fit it returns
// ErrFull, but a part waits for room, since it belongs to work that has begun.
func (c *Claim) Admit(ctx context.Context, server string, n int) error {
	if !c.lock() {
		return nil
	}
	c.setServer(server)
	if c.parent != nil {
		return c.awaitAndUnlock(ctx, n, 0)
	}
	admitted := c.admit(n)
	c.unlock()
	if !admitted {
		return c.refuse()
	}
	return nil
}

func (c *Claim) admit(n int) bool {
	switch {
	case c.queuesBehindResults():
		return false
	case !c.isOverdrawn() && c.fits(n):
		c.add(n, 0)
		return true
	case c.isLoneAndLarge(n) && c.mayOverdraw():
		c.overdraw(n)
		return true
	}
	return false
}

// Cover makes the claim hold at least n bytes, for a result that is in memory already and so cannot wait.
func (c *Claim) Cover(n int) {
	if n > prepaid && c.lock() {
		defer c.unlock()
		c.cover(n)
	}
}

func (c *Claim) cover(n int) {
	more := max(n-c.size(), 0)
	if c.fits(more) {
		c.add(more, 0)
	} else {
		c.add(0, more)
	}
}

// PassToParent has a part's parent hold the part's result of n bytes from now on, and empties the part.
func (c *Claim) PassToParent(n int) {
	if !c.lock() {
		return
	}
	defer c.unlock()
	c.cover(n)
	inside := min(c.inside, n)
	c.parent.inherit(inside, n-inside)
	c.empty()
}

// inherit adds the bytes of a part, which is then emptied.
func (c *Claim) inherit(inside, outside int) {
	if !c.released {
		c.open()
		c.add(inside, outside)
	}
}

// Keep has the claim outlast its request, until release is called too.
func (c *Claim) Keep() (release func()) {
	if !c.lock() {
		return func() {}
	}
	defer c.unlock()
	c.keepers++
	return sync.OnceFunc(c.Release)
}

// Park is Keep for a call that waits for its caller to send it again.
func (c *Claim) Park() (release func()) {
	if c.lock() {
		if !c.parked && c.caller != nil {
			c.parked = true
			c.caller.parked++
			c.budget.tryAllWaiters()
		}
		c.unlock()
	}
	return c.Keep()
}

// Release gives back all that the claim holds, for good.
func (c *Claim) Release() {
	if c == nil {
		return
	}
	c.budget.mu.Lock()
	defer c.unlock()
	if c.keepers > 0 {
		c.keepers--
		return
	}
	c.released = true
	if !c.opened {
		return
	}
	if c.parked {
		c.caller.parked--
	}
	if c.parent == nil && c.caller != nil && (c.size() > Small || c.size() == c.caller.held) {
		c.caller.stuckSince = time.Time{}
	}
	c.empty()
}

// empty gives back the claim's bytes and its overdraft, and closes its accounts.
func (c *Claim) empty() {
	c.endSpill()
	c.add(-c.inside, -c.outside)
	c.tenant.addScriptStart(-c.scriptStart)
	c.scriptStart = 0
	c.endOverdraft()
	c.tenant.close()
	c.caller.close()
	c.server.close()
	c.tenant, c.caller, c.server = nil, nil, nil
	c.opened = false
}
