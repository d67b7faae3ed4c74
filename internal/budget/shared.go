package budget

import (
	"context"
	"slices"
	"time"
)

// A stream that calls share does not know whose answer it reads until that has ended. So it reads on the accounts of
// its payer: the waiting call whose tenant and caller hold least. It then never waits because of a stranger, and if
// only one caller waits, it takes no more than that caller could.

const (
	// patience is how long a caller that makes no room for its results may hold up others on a shared stream.
	patience = 2 * time.Second
	// recheckInterval is how often a shared stream that has no room looks again at who waits on it.
	recheckInterval = patience / 8
)

// awaitForPayer adds n bytes to a shared stream once its payer has room. The lock is not held.
func (m *Meter) awaitForPayer(n, toCome int) error {
	for {
		waiting := m.waiting()
		if !m.claim.lock() {
			return nil
		}
		m.setPayer(nil) // so that what it holds does not count against the last payer
		m.setPayer(choosePayer(waiting))
		ctx, cancel := context.WithTimeout(m.ctx, recheckInterval)
		err := m.claim.awaitAndUnlock(ctx, n, toCome)
		cancel()
		if err == nil {
			return nil
		}
		if m.ctx.Err() != nil {
			return context.Cause(m.ctx)
		}
	}
}

// choosePayer returns nil if no call waits, or if one that has no claim does, such as the gateway's own.
func choosePayer(waiting []*Claim) (payer *Claim) {
	for _, c := range waiting {
		switch {
		case c == nil:
			return nil
		case c.released:
		case payer == nil || c.partyHolds() < payer.partyHolds():
			payer = c
		case c.caller == payer.caller && c.isWithinOverdraft():
			payer = c
		}
	}
	return payer
}

func (c *Claim) partyHolds() int { return c.tenant.holds() + c.caller.holds() }

// setPayer moves what the stream holds to the accounts of a call or, with nil, back to its own. The lock is held.
func (m *Meter) setPayer(payer *Claim) {
	if m.payer != nil {
		m.payer.paysFor = nil
	}
	m.payer = payer
	m.claim.servesOverdraft = payer != nil && payer.isWithinOverdraft()
	if payer == nil {
		m.claim.setCaller(m.tenant, "")
		return
	}
	payer.stopPaying()
	payer.paysFor = m
	m.claim.setCaller(payer.tenantName, payer.callerName)
}

// stopPaying is for a call that has ended, whose caller must not be left with a stream that has stalled.
func (c *Claim) stopPaying() {
	if c.paysFor != nil {
		c.paysFor.setPayer(nil)
	}
}

// HandOver ends a message on a shared stream, which is the answer of the call that has the claim to. It waits until
// that call's caller has room for it. If the caller makes none and others suffer, the answer must be dropped, and the
// error is ErrFull.
func (m *Meter) HandOver(to *Claim) error {
	defer m.Pass(nil)
	if m.charged == 0 || m.claim.budget == nil || !to.lock() {
		return nil
	}
	b := to.budget
	try := func() bool { return to.takeOver(&m.claim, min(m.read, m.claim.size())) }
	if try() {
		to.unlock()
		return nil
	}
	borrowed := m.claim.callerName != to.callerName
	m.setPayer(to)
	if borrowed && m.claim.mayOverdraw() {
		m.claim.overdraw(0) // it may be more than its owner's share
	}
	w := to.enqueue(try)
	to.unlock()
	for tick := time.Tick(recheckInterval); ; {
		b.askForRoom()
		if w.isStuck() && (borrowed || slices.ContainsFunc(m.waiting(), to.holdsUp)) && b.withdraw(w) {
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

// holdsUp reports whether another call should not wait behind c's on a shared stream: it is another caller's, or
// it is part of a batch or a script, which may hold the very memory that c waits for.
func (c *Claim) holdsUp(other *Claim) bool {
	return other != c && (other == nil || other.callerName != c.callerName || other.parent != nil)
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

// RoomWanted returns a channel that is closed when an answer will be dropped unless memory is given back soon.
func (b *Budget) RoomWanted() <-chan struct{} {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.roomWanted == nil {
		b.roomWanted = make(chan struct{})
	}
	return b.roomWanted
}

func (b *Budget) askForRoom() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.roomWanted != nil {
		close(b.roomWanted)
		b.roomWanted = nil
	}
}
