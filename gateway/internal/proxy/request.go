package proxy

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/session"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

// client is who makes a request.
type client struct {
	session.Client
	// parent belongs to the call whose script makes this request. It is nil for a client's own request.
	parent *relay
}

// takesLegacyTasks reports whether the client can follow a task of revision 2025-11-25.
func (c *client) takesLegacyTasks() bool {
	return c.Session != nil && c.parent == nil && c.Revision == wire.Rev20251125
}

// forUpstream describes the client to a server.
func (c *client) forUpstream() upstream.Client {
	return upstream.Client{
		Tenant: c.Caller.Tenant, Caller: c.Caller.ID, Identity: c.Caller, Agent: c.AgentName(), Session: c.SessionID,
		Capabilities: c.Capabilities, LogLevel: c.LogLevel, Remote: c.Remote,
	}
}

// Responder is a front end's side of one request.
type Responder interface {
	// OpenStream returns where to send what must reach the client before its answer, such as progress.
	// It returns nil if the client takes no stream, or has had its answer.
	OpenStream() *session.Stream
}

// Origin says where a message came from.
type Origin struct {
	Endpoint *snapshot.Endpoint
	// Session is the one that the message came in, if any.
	Session *session.Session
	// Responder may be nil.
	Responder Responder
	// Header is set for a message that is the whole body of a POST on streamable HTTP.
	Header  http.Header
	InBatch bool
	Memory  MemoryClaim
}

// Request is one request from a client, whatever the front end.
type Request struct {
	*wire.Message
	client
	// id is a copy of the client's, since the message gets another when it goes upstream.
	id        *wire.Value
	responder Responder
	header    http.Header
	memory    MemoryClaim
	// pending is the request's entry in its session, if it has one.
	pending *session.Pending
	// messageKept reports that a parked call still uses the message after the answer.
	messageKept bool
	// releaseParked is set if the answer is that of a parked call, whose memory is needed until it has been sent.
	releaseParked func()

	// countsAsOverhead reports that the gateway turned the request away, for another reason than a limit.
	countsAsOverhead bool
	// computed is the time that its checks have had in turns on a processor.
	computed time.Duration
	// status is the HTTP status that the refusal should have, or 0 if it has none of its own.
	status int
	// record is only written here. Audit, stats and spans read it once the request has its answer.
	record telemetry.Record
}

// Received is what came of one message. At most one of its fields is set.
type Received struct {
	// Request is for Answer, and then its Finish must be called.
	Request *Request
	// Refusal is the answer to a message that is not acceptable. It has been recorded.
	Refusal *wire.Message
	// Unmatched reports a response or a cancellation that is about no request on this replica.
	Unmatched bool
}

// ReceiveText parses a message, and then does what Receive does.
func (p *Proxy) ReceiveText(text *wire.Buffer, from Origin) Received {
	var m *wire.Message
	var malformed *wire.Error
	if from.InBatch {
		m, malformed = wire.ParseMessage(text.B) // the text is part of the batch's buffer, which Finish must not reuse
	} else {
		m, malformed = wire.ParseBuffer(text)
	}
	if malformed != nil {
		return Received{Refusal: p.RecordRefusal(from.Endpoint, nil, 0, m, malformed)}
	}
	return p.Receive(m, from)
}

// Receive checks a client's message. It hands a notification or a response to the session, and registers a request
// there. It does not wait, so a front end can call it for each message in the order that they came in.
func (p *Proxy) Receive(m *wire.Message, from Origin) Received {
	r, err := p.newRequest(m, from)
	if err != nil {
		status := 0
		if from.Header != nil {
			status = http.StatusBadRequest
		}
		return Received{Refusal: p.RecordRefusal(from.Endpoint, from.Header, status, m, err)}
	}
	if !m.IsRequest() {
		return Received{Unmatched: !from.Session.Receive(m)}
	}
	if from.Session != nil {
		r.pending, err = from.Session.Begin(r.id, r.Method)
		if err != nil {
			return Received{Refusal: p.RecordRefusal(from.Endpoint, from.Header, 0, m, err)}
		}
	}
	return Received{Request: r}
}

// AnswerLocal answers a request that is made in this process, by a client that has no session and takes no questions.
func (p *Proxy) AnswerLocal(ctx context.Context, at snapshot.Endpoint, method string, params *wire.Value) (*wire.Message, error) {
	m, err := newMessage(method, params)
	if err != nil {
		return nil, err
	}
	claim := p.localClaim(ctx, &at)
	defer claim.Release()
	r, err := p.newRequest(m, Origin{Endpoint: &at, Responder: noStream{}, Memory: ClaimOnCall(claim, m.Size())})
	if err != nil {
		return nil, err
	}
	answer := p.Answer(ctx, r)
	if answer == nil {
		return nil, context.Cause(ctx)
	}
	return answer, nil
}

type noStream struct{}

func (noStream) OpenStream() *session.Stream { return nil }

// newMessage encodes a request and parses it again, so that it gets the checks of one that came from outside.
func newMessage(method string, params *wire.Value) (*wire.Message, error) {
	m, malformed := wire.ParseMessage(wire.NewRequest(wire.Int(1), method, params).Bytes())
	if malformed != nil {
		return nil, malformed
	}
	return m, nil
}

// OpensSession reports whether the request is a legacy client's initialize. It needs SetSession before Answer.
func (r *Request) OpensSession() bool { return r.Method == wire.Initialize && !r.Modern() }

// SetSession gives an initialize request the session that it is to fill in.
func (r *Request) SetSession(s *session.Session) {
	r.Session = s
	r.SessionID = s.ID
}

// Reject returns an error as the answer to the request.
func (r *Request) Reject(err error) *wire.Message { return wire.NewError(r.id, err) }

// Finish frees what the request holds, once its answer has been sent.
func (r *Request) Finish() {
	if !r.messageKept {
		r.Release()
	}
	r.memory.Claim.Release()
	if r.releaseParked != nil {
		r.releaseParked()
	}
	if r.pending != nil {
		r.pending.Finish()
	}
}

// newRequest works out which revision a message is in, and what its client can do.
func (p *Proxy) newRequest(m *wire.Message, from Origin) (*Request, error) {
	r := &Request{Message: m, id: m.ID().Clone(), responder: from.Responder, header: from.Header, memory: from.Memory}
	r.Endpoint = *from.Endpoint
	if !m.IsRequest() && p.methods[m.Method].handle != nil {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "%s is a request, and needs an id", m.Method)
	}

	// A client that says nothing of itself, such as curl, is a legacy one that can parse any content.
	r.Revision = wire.Rev20251125
	r.ContentRevision = wire.Rev20260728
	r.Capabilities = wire.NoCapabilities
	announced := AnnouncedRevision(from.Header)
	var err error
	if isModern(m, announced, from.Session != nil) {
		err = r.readModernClient()
	} else {
		err = r.readLegacyClient(announced, from.Session)
	}
	if err != nil {
		return nil, err
	}

	if from.InBatch && m.IsRequest() && (r.Modern() || m.Method == wire.Initialize) {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "this request cannot be part of a batch")
	}
	return r, nil
}

// isModern reports whether a message is to be read as a request of 2026-07-28.
func isModern(m *wire.Message, announced wire.Revision, inSession bool) bool {
	if !m.IsRequest() {
		return false
	}
	if stated := m.Meta().Get(wire.MetaProtocolVersion); stated != nil {
		return !inSession || !wire.Revision(stated.Text()).Legacy()
	}
	return announced.Modern() && !inSession && m.Method != wire.Initialize
}

// readLegacyClient takes the client from its session, or else its revision from the version header.
func (r *Request) readLegacyClient(announced wire.Revision, s *session.Session) error {
	// The revision of an initialize is negotiated, so its header may name one that we do not know.
	if r.Method != wire.Initialize {
		if err := CheckAnnounced(announced); err != nil {
			return err
		}
	}
	if known, initialized := s.Client(); initialized {
		known.Endpoint = r.Endpoint // each request has its own credential
		r.Client = known
	} else if announced.Legacy() {
		r.Revision = announced
		r.ContentRevision = announced
	}
	return nil
}

// readModernClient reads and checks what a modern request's _meta says of its client.
func (r *Request) readModernClient() error {
	r.Revision = wire.Rev20260728
	meta := r.Meta()
	stated := meta.Get(wire.MetaProtocolVersion)
	declared := meta.Get(wire.MetaClientCapabilities)
	if !stated.IsString() || declared == nil {
		return wire.Errorf(wire.CodeInvalidParams,
			"params._meta must hold %q and %q", wire.MetaProtocolVersion, wire.MetaClientCapabilities)
	}
	if err := r.checkHeader(wire.HeaderVersion, stated.Text()); err != nil {
		return err
	}
	if !stated.Is(string(r.Revision)) {
		return unsupportedVersion(wire.Revision(stated.Text()))
	}
	var err error
	if r.Capabilities, err = wire.ParseCapabilities(declared); err != nil {
		return err
	}
	if level := meta.Get(wire.MetaLogLevel); !level.IsNull() {
		if r.LogLevel, err = readLogLevel(level); err != nil {
			return err
		}
	}
	return r.checkRoutingHeaders()
}

// AnnouncedRevision returns the one in the version header, if there is one.
func AnnouncedRevision(header http.Header) wire.Revision {
	if values := header[wire.HeaderVersion]; len(values) > 0 {
		return wire.Revision(values[0])
	}
	return ""
}

// CheckAnnounced refuses a version header that names a revision which the gateway does not speak.
func CheckAnnounced(announced wire.Revision) error {
	if announced == "" || announced.Known() {
		return nil
	}
	return unsupportedVersion(announced)
}

func unsupportedVersion(requested wire.Revision) error {
	data := wire.Object().Set("supported", wire.Marshal(wire.Revisions)).Set("requested", wire.String(string(requested)))
	return wire.Errorf(wire.CodeUnsupportedVersion,
		"unsupported protocol version %.40q; those before %s begin with initialize", requested, wire.Rev20260728).With(data)
}

func readLogLevel(v *wire.Value) (string, error) {
	if i := slices.IndexFunc(wire.LogLevels, v.Is); i >= 0 {
		return wire.LogLevels[i], nil
	}
	return "", wire.Errorf(wire.CodeInvalidParams, "the log level must be one of %v", wire.LogLevels)
}

func (r *Request) arguments() *wire.Value { return r.Params().Get("arguments") }

// progressToken returns a copy of the client's token, or nil if it wants no progress.
func (r *Request) progressToken() *wire.Value {
	token := r.Meta().Get("progressToken")
	if token.IsNull() {
		return nil
	}
	return token.Clone()
}
