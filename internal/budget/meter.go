package budget

import (
	"context"
	"io"
)

const (
	// Small is the size up to which a request, or a message on a shared stream, is read without asking. So a
	// cancellation always gets in.
	Small = 64 << 10
	// CallBytes is charged for each call on top of its message, for its goroutines, its connections and prepaid.
	CallBytes = 16 << 10
	// prepaid is the size up to which a call's own result is read without asking.
	prepaid = 16 << 10
	// setAside is the most that wire.ReadAll allocates for a declared size before the bytes have come.
	setAside = 2 << 20
)

// tab counts the bytes of one message, so that they are charged shortly before they are read.
type tab struct {
	// declared is the message's size, or 0 if that is not known.
	declared      int
	read, charged int
}

// next returns how much to charge now, and how much more has been declared.
func (t *tab) next() (n, toCome int) {
	if t.declared <= t.charged {
		return t.read - t.charged + max(Small, t.read/2), 0
	}
	left := t.declared - t.charged
	n = min(left, max(setAside, t.charged/2))
	return n, left - n
}

// readFrom reads as much as has been charged, or is free of charge. When that is used up it calls charge first.
func (t *tab) readFrom(source io.Reader, p []byte, free int, charge func() error) (int, error) {
	if t.read > max(free, t.charged) {
		if err := charge(); err != nil {
			return 0, err
		}
	}
	// With one byte more, a message that ends here is not charged for more only to find its end.
	n, err := source.Read(p[:min(len(p), max(free, t.charged)-t.read+1)])
	t.read += n
	return n, err
}

// Reader returns a reader of a request that charges the claim as the bytes come, and fails with ErrFull when there is
// no room for the rest. The declared size is negative if there is none.
func (c *Claim) Reader(source io.Reader, declared int64) (io.Reader, error) {
	if c == nil || 0 <= declared && declared <= Small {
		return source, nil
	}
	r := &requestReader{source: source, claim: c}
	if declared < 0 {
		return r, nil
	}
	r.declared = int(declared)
	return r, r.charge()
}

type requestReader struct {
	tab
	source io.Reader
	claim  *Claim
}

func (r *requestReader) Read(p []byte) (int, error) { return r.readFrom(r.source, p, Small, r.charge) }

func (r *requestReader) charge() error {
	n, toCome := r.next()
	r.charged += n
	return r.claim.take(n, toCome)
}

// Meter reads a server's messages, and waits for room before it reads much of one. End it with Pass(nil).
type Meter struct {
	tab
	ctx    context.Context
	source io.Reader
	claim  Claim
	// free is how much of a message is read without asking, and limit the most that is kept of one.
	free, limit int
}

// Stream says whose messages a Meter reads.
type Stream struct {
	Tenant, Server string
	// Call is the claim of the one call that the stream answers. It is nil if calls share the stream.
	Call *Claim
	// Limit is the most that is kept of one message.
	Limit int
}

// Meter returns a meter for a stream.
func (b *Budget) Meter(ctx context.Context, source io.Reader, of Stream) *Meter {
	m := &Meter{ctx: ctx, source: source, free: Small, limit: of.Limit}
	m.claim = Claim{budget: b, tenantName: of.Tenant, serverName: of.Server, reads: true}
	if call := of.Call; call != nil {
		m.claim.parent = call
		m.claim.tenantName = call.tenantName
		m.claim.callerName = call.callerName
		m.free = prepaid
	}
	return m
}

// Expect notes the declared size of the next message, and waits until there is room to begin on it.
func (m *Meter) Expect(size int64) error {
	if size <= int64(m.free) || size > int64(m.limit) {
		return nil
	}
	m.declared = int(size)
	return m.charge()
}

func (m *Meter) Read(p []byte) (int, error) { return m.readFrom(m.source, p, m.free, m.charge) }

func (m *Meter) charge() error {
	n, toCome := m.next()
	kept := min(n, max(m.limit-m.charged, 0))
	m.charged += n
	if !m.claim.lock() {
		return nil
	}
	err := m.claim.awaitAndUnlock(m.ctx, kept, toCome)
	if call := m.claim.parent; err != nil && call.lock() {
		call.starved = true
		call.unlock()
	}
	return err
}

// CheckStarved is for a call that has timed out. It returns ErrFull if the call's answer was waiting for room.
func (c *Claim) CheckStarved() error {
	if !c.lock() {
		return nil
	}
	starved := c.starved
	c.unlock()
	if starved {
		return c.refuse()
	}
	return nil
}

// Pass ends a message. If it is the answer of the stream's own call, to is that call's claim, which then holds it.
func (m *Meter) Pass(to *Claim) {
	size, charged := m.read, m.charged
	m.tab = tab{}
	c := &m.claim
	if charged == 0 || !c.lock() {
		return
	}
	defer c.unlock()
	if to != nil && !to.released {
		inside := min(c.inside, size)
		to.inherit(inside, min(c.outside, size-inside))
		to.setServer("") // from now on it is the caller who takes the time
	}
	c.empty()
}
