package budget

import (
	"context"
	"slices"
)

// waiter is work that waits for room. Whoever gives some back tries for it, so that thousands are not woken in vain.
type waiter struct {
	claim  *Claim
	caller *account
	// try takes the room if it is there.
	try    func() bool
	served chan struct{}
}

func (c *Claim) enqueue(try func() bool) *waiter {
	w := &waiter{claim: c, caller: c.caller, try: try, served: make(chan struct{})}
	if w.caller != nil {
		w.caller.waiting++
	}
	c.budget.waiters = append(c.budget.waiters, w)
	return w
}

func (w *waiter) leave() {
	if w.caller != nil {
		w.caller.waiting--
	}
}

// withdraw ends a wait, and reports false if it had been served by then. The lock is not held.
func (b *Budget) withdraw(w *waiter) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiters, w)
	if i < 0 {
		return false
	}
	b.waiters = slices.Delete(b.waiters, i, i+1)
	w.leave()
	return true
}

// freedPerTry is how many bytes must be given back for each waiter before all are tried again. So a long queue does
// not cost every small call a pass over it.
const freedPerTry = 256

func (b *Budget) serveWaiters() {
	for len(b.waiters) > 0 && b.freed >= freedPerTry*len(b.waiters) {
		b.freed = 0
		b.waiters = slices.DeleteFunc(b.waiters, (*waiter).serve)
	}
	if len(b.waiters) == 0 {
		b.freed = 0
	}
}

// tryAllWaiters is for a change of who may overdraw, which counts however few bytes it frees.
func (b *Budget) tryAllWaiters() { b.freed += freedPerTry * len(b.waiters) }

func (w *waiter) serve() bool {
	if !w.claim.released && !w.try() {
		return false
	}
	w.leave()
	close(w.served)
	return true
}

// awaitAndUnlock adds n bytes once there is room for them and for those to come.
func (c *Claim) awaitAndUnlock(ctx context.Context, n, toCome int) error {
	if n == 0 || c.grow(n, toCome) {
		c.unlock()
		return nil
	}
	return c.queueAndUnlock(ctx, func() bool { return c.grow(n, toCome) })
}

// queueAndUnlock waits until try has taken the room that it needs.
func (c *Claim) queueAndUnlock(ctx context.Context, try func() bool) error {
	w := c.enqueue(try)
	c.unlock()
	select {
	case <-w.served:
		return nil
	case <-ctx.Done():
		c.budget.withdraw(w)
		return context.Cause(ctx)
	}
}

// queuesBehindResults reports whether earlier results of the claim's server wait for its caller to make room.
// Another call would only run, and then wait too.
func (c *Claim) queuesBehindResults() bool {
	if c.caller == nil || c.caller.waiting == 0 {
		return false
	}
	return slices.ContainsFunc(c.budget.waiters, func(w *waiter) bool {
		return w.caller == c.caller && w.claim.server == c.server
	})
}

// scriptBytesPerByte is how much of a script's memory counts as one byte of a message, which has several copies.
const scriptBytesPerByte = 4

// AwaitForScript adds n bytes of a script's memory once there is room. It returns ErrFull if the script, with those
// that it runs within, needs more than an overdraft can give.
func (c *Claim) AwaitForScript(ctx context.Context, n int) error {
	if !c.lock() {
		return nil
	}
	n /= scriptBytesPerByte
	total := n
	for within := c; within != nil; within = within.parent {
		total += within.size()
	}
	if total > c.budget.size {
		c.unlock()
		return c.refuse()
	}
	if c.size() > 0 {
		return c.awaitAndUnlock(ctx, n, 0)
	}
	if c.startScript(n) {
		c.unlock()
		return nil
	}
	return c.queueAndUnlock(ctx, func() bool { return c.startScript(n) })
}

// startScript adds a script's first n bytes, if there is also room to start the tenant's running scripts over again.
// Else the hooks of a burst of small calls, which can wait, would take the room of the calls, which cannot.
func (c *Claim) startScript(n int) bool {
	switch {
	case c.fits(n + c.tenant.scriptStarts()):
		c.add(n, 0)
		c.scriptStart = n
		c.tenant.addScriptStart(n)
	case c.mayOverdraw():
		c.overdraw(n)
	default:
		return false
	}
	return true
}
