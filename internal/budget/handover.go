package budget

import (
	"context"
	"slices"
	"time"
)

const (
	// patience is how long a caller that makes no room for its results may hold up others on a shared stream.
	patience = 2 * time.Second
	// recheckInterval is how often a shared stream that waits looks whether it holds up others.
	recheckInterval = patience / 8
)

// TryHandOver gives the message on a shared stream to the claim of the call that it answers, if that has room now.
func (m *Meter) TryHandOver(to *Claim) bool {
	if m.charged == 0 || m.claim.budget == nil || !to.lock() {
		return true
	}
	defer to.unlock()
	return m.giveTo(to)
}

func (m *Meter) giveTo(to *Claim) bool { return to.takeOver(&m.claim, min(m.read, m.claim.size())) }

// HandOver waits with a message for which TryHandOver has found no room, and which cannot be spilled. If its caller
// makes none while others wait, as holdsUp reports of this stream, the answer must be dropped, and the error is ErrFull.
func (m *Meter) HandOver(to *Claim, holdsUp func() bool) error {
	if !to.lock() {
		return nil
	}
	b := to.budget
	if m.giveTo(to) {
		to.unlock()
		return nil
	}
	w := to.enqueue(func() bool { return m.giveTo(to) })
	to.unlock()
	for tick := time.Tick(recheckInterval); ; {
		if w.isStuck() && (holdsUp() || b.hasWaitingStream()) && b.withdraw(w) {
			return to.refuse()
		}
		select {
		case <-w.served:
			w.renewPatience()
			return nil
		case <-m.ctx.Done():
			b.withdraw(w)
			return context.Cause(m.ctx)
		case <-tick:
		}
	}
}

// takeOver adds n bytes in the place of all that a shared stream holds, if there is room for that.
func (c *Claim) takeOver(stream *Claim, n int) bool {
	inside, outside, freed := stream.inside, stream.outside, c.budget.freed
	stream.add(-inside, -outside)
	stream.endOverdraft()
	if c.grow(n, 0) {
		c.setServer("")
		return true
	}
	stream.add(inside, 0)
	if outside > 0 {
		stream.overdraw(outside)
	}
	c.budget.freed = freed
	return false
}

// hasWaitingStream reports whether a shared stream waits for room to read. The lock is not held.
func (b *Budget) hasWaitingStream() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.waiters, func(w *waiter) bool { return w.claim.isSharedStream() })
}

// isStuck reports whether the waiter's caller has used up the patience. The lock is not held.
func (w *waiter) isStuck() bool {
	w.claim.budget.mu.Lock()
	defer w.claim.budget.mu.Unlock()
	if w.caller == nil {
		return false
	}
	if w.caller.stuckSince.IsZero() {
		w.caller.stuckSince = time.Now()
	}
	return time.Since(w.caller.stuckSince) >= patience
}

// renewPatience is for a caller that has made room. The lock is not held.
func (w *waiter) renewPatience() {
	w.claim.budget.mu.Lock()
	defer w.claim.budget.mu.Unlock()
	if w.caller != nil {
		w.caller.stuckSince = time.Time{}
	}
}

// HoldsUp reports whether another call should not wait behind c's on a shared stream: it is another caller's, or
// it is part of a batch or a script, which may hold the very memory that c waits for.
func (c *Claim) HoldsUp(other *Claim) bool {
	return other != c && (other == nil || other.callerName != c.callerName || other.parent != nil)
}
