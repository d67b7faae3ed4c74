package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream/internal/watchdog"
	"github.com/mcpgateway/mcp-gateway/upstream/pool"
)

// Call implements Upstream.
func (s *Server) Call(ctx context.Context, call *Call) (*wire.Message, error) {
	ctx, clock := watchdog.Start(ctx, s.config.Timeout, s.config.MaxDuration)
	defer clock.Stop()
	reply, err := s.attempt(ctx, call, clock)
	if isStale(err) && call.ConnectionID == "" && !errors.Is(err, errCallerEnded) {
		reply, err = s.attempt(ctx, call, clock)
	}
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(err, ErrConnectionGone) || NeedsConsent(err):
		return nil, err
	case call.Custom && HTTPStatus(err) == http.StatusBadRequest: // the Go SDK's answer to an unknown method
		return nil, wire.Errorf(wire.CodeMethodNotFound,
			"upstream %q: unknown method %q", s.config.Name, call.Message.Method)
	case pool.IsFull(err): // it says more than the timeout does
	case wire.CodeOf(context.Cause(ctx)) == wire.CodeTimeout && call.Claim.CheckStarved() != nil:
		err = errAnswerStarved
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	default:
		s.recheckAfter(err)
		err = s.explainSecondCopy(err)
	}
	if !errors.Is(err, context.Canceled) {
		s.log.Warn("call failed", "method", call.Message.Method, "error", err)
	}
	return nil, callerError(s.config.Name, err)
}

// attempt sends a call once, on the connection that is its caller's.
func (s *Server) attempt(ctx context.Context, call *Call, clock *watchdog.Watchdog) (reply *wire.Message, err error) {
	held, err := s.slotFor(ctx, call, clock)
	if err != nil {
		return nil, err
	}
	defer func() { s.finishCall(held, call, reply) }()
	s.options.Holdings.noteCall(held.conn)
	if call.OnConnection != nil && !held.conn.protocol.stateless() {
		call.OnConnection(held.id)
	}
	x := &exchange{
		client: call.Client, peer: call.Peer, clock: clock, claim: call.Claim, headers: slices.Clip(call.Trace),
	}
	if call.Deliver != nil {
		x.sink = streamTo(call.Deliver, clock)
	}
	if held.conn.protocol.revision.Modern() {
		return held.conn.callModern(ctx, call, x)
	}
	return held.conn.callLegacy(ctx, call, x)
}

// finishCall releases the slot that a call was sent on. reply is nil if the call failed.
func (s *Server) finishCall(held *slot, call *Call, reply *wire.Message) {
	held.conn.noteOutcome(call, reply)
	held.conn.checkSessionless()
	if !held.isCallersOwn() {
		s.release(held)
		return
	}
	held.conn.noteRound(call, reply)
	if reply != nil {
		s.noteSecondCopyWorks()
	}
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	held.called = held.called || reply != nil
	held.tellIfReplaced(call, reply)
	held.release()
}
