package front

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/exchange"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/proxy"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/session"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// serveBatch serves a POST whose body is a JSON-RPC batch.
func (f *Front) serveBatch(x *exchange.Exchange, body []byte) {
	if f.forwardToHome(x, nil, body) {
		return
	}
	s, ok := f.sessionOfRequest(x)
	if !ok {
		return
	}
	batch, err := splitBatch(body, s, proxy.AnnouncedRevision(x.R.Header))
	if err != nil {
		x.Refuse(http.StatusBadRequest, nil, err)
		return
	}
	out := newResponse(x, s)
	out.streamIfSlow()
	from := proxy.Origin{Endpoint: &x.Endpoint, Session: s, Responder: out}
	answers := f.answerBatch(x.R.Context(), batch, from, x.Claim)
	if answers == nil {
		out.send(nil, http.StatusAccepted)
		return
	}
	out.send(answers, http.StatusOK)
}

// splitBatch returns the messages of a batch, if the client's revision has batches.
func splitBatch(text []byte, s *session.Session, revision wire.Revision) ([][]byte, error) {
	if client, initialized := s.Client(); initialized {
		revision = client.Revision
	}
	if revision > wire.Rev20250326 {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "revision %.40s has no batches: send one message at a time", revision)
	}
	batch, malformed := wire.SplitBatch(text)
	if malformed != nil {
		return nil, malformed
	}
	return batch, nil
}

// answerBatch answers the messages of a batch in parallel, and has the claim hold the answers.
// It returns nil if none of the messages needs one.
func (f *Front) answerBatch(ctx context.Context, batch [][]byte, from proxy.Origin, claim *budget.Claim) *wire.Value {
	// Every request is charged before any begins, or the first results would leave no room for the last requests.
	members := make([]batchMember, len(batch))
	for i, text := range batch {
		members[i] = f.receiveInBatch(text, from, claim.Part())
	}
	room := answerRoom{limit: min(f.Snapshots.Settings().Config.MaxResult, f.Budget.Size())}
	answers := make([]*wire.Value, len(batch))
	var answering sync.WaitGroup
	for i, member := range members {
		answering.Go(func() { answers[i] = f.answerInBatch(ctx, member, &room) })
	}
	answering.Wait()
	answers = slices.DeleteFunc(answers, (*wire.Value).IsNull)
	if len(answers) == 0 {
		return nil
	}
	return wire.Array(answers...)
}

type batchMember struct {
	proxy.Received
	claim *budget.Claim
}

func (f *Front) receiveInBatch(text []byte, from proxy.Origin, claim *budget.Claim) batchMember {
	from.InBatch = true
	from.Memory = proxy.ClaimOnCall(claim, 0) // the batch's claim has the text
	received := f.Proxy.ReceiveText(&wire.Buffer{B: text}, from)
	if received.Request != nil {
		received.Request.PayInAdvance()
	}
	return batchMember{received, claim}
}

func (f *Front) answerInBatch(ctx context.Context, member batchMember, room *answerRoom) *wire.Value {
	answer := member.Refusal
	if r := member.Request; r != nil {
		defer r.Finish()
		answer = f.Proxy.Answer(ctx, r)
	}
	if answer == nil {
		return nil
	}
	defer answer.Release()
	kept := room.keep(answer)
	member.claim.PassToParent(kept.Size())
	return kept
}

// answerRoom bounds the answers of one batch together.
type answerRoom struct {
	limit int
	used  atomic.Int64
}

// keep returns a copy of the answer, which is smaller than the buffer that it was read into, or else an error.
func (r *answerRoom) keep(answer *wire.Message) *wire.Value {
	size := int64(answer.Size())
	if r.used.Add(size) <= int64(r.limit) {
		return answer.Clone()
	}
	r.used.Add(-size)
	return &wire.NewError(answer.ID().Clone(), wire.Errorf(wire.CodeTooLarge,
		"the request ran, but the batch's answers are over %d bytes together "+
			"(max_result, or the memory for messages if that is less)", r.limit)).Value
}
