package upstream

import (
	"context"
	"io"

	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// handOver gives x its answer m, which has come on a shared stream as text.
func (c *connection) handOver(m *wire.Message, text []byte, x *exchange, from *budget.Meter) {
	defer from.Pass(nil)
	if from.TryHandOver(x.claim) {
		x.settle(m, nil)
		return
	}
	spilled, notSpilled := x.claim.Spill(text)
	switch {
	case notSpilled == nil:
		x.deliver(outcome{spilled: &spilledAnswer{spilled, len(text)}})
	case from.HandOver(x.claim, func() bool { return c.holdsUp(x) }) == nil:
		x.settle(m, nil)
	default:
		x.settle(nil, detailedError{errAnswerDropped, "it could not wait on disk: " + notSpilled.Error()})
	}
}

// spilledAnswer is one that waits on disk.
type spilledAnswer struct {
	text io.ReadCloser
	size int
}

// readBack reads x's answer as its caller makes room, like one that has a stream of its own.
func (c *connection) readBack(ctx context.Context, x *exchange, answer *spilledAnswer) outcome {
	defer answer.text.Close()
	meter := c.meter(ctx, answer.text, x)
	defer meter.Pass(nil)
	if err := meter.Expect(int64(answer.size)); err != nil {
		return outcome{err: err}
	}
	text, err := wire.ReadAll(meter, int64(answer.size), answer.size)
	if err != nil {
		return outcome{err: err}
	}
	m, malformed := wire.ParseLoosely(text)
	if malformed != nil {
		return outcome{err: badAnswer("sent %v", malformed)}
	}
	c.server.redact(m)
	meter.Pass(x.claim)
	return outcome{reply: m}
}

var errAnswerStarved = wire.Errorf(wire.CodeTimeout,
	"ran the call, but the gateway had no memory for the answer within its timeout")

var errAnswerDropped = badAnswer("ran the call, but the gateway had no memory for the answer, " +
	"since this caller has too many large answers that are unread or in unfinished batches or scripts")

// holdsUp reports whether another call would suffer if the shared stream waited for x's caller to make room.
func (c *connection) holdsUp(x *exchange) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.exchanges {
		if other.sink == nil && other.taskEnds.IsZero() && x.claim.HoldsUp(other.claim) {
			return true
		}
	}
	return false
}
