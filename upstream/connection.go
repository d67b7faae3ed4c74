package upstream

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream/internal/watchdog"
)

// transport carries messages to a server, and hands what comes back to its connection.
type transport interface {
	// send sends m, which is x's request or, with a nil x, expects no answer.
	// A transport that gives each request its own stream reads it before returning.
	send(ctx context.Context, m *wire.Message, x *exchange) error
	// close frees the session or process, once the connection has ended.
	close()
}

// protocol is how a server is spoken to.
type protocol struct {
	transport config.Transport
	revision  wire.Revision
}

// stateless reports whether callers have nothing to share, and so need no isolation.
func (d protocol) stateless() bool { return d.transport == config.TransportHTTP && d.revision.Modern() }

func (d protocol) isLegacyProcess() bool {
	return d.transport == config.TransportStdio && d.revision.Legacy()
}

// connection is one session or process. It matches answers to requests.
type connection struct {
	server    *Server
	slot      *slot
	transport transport
	ctx       context.Context // ends with the connection, and says why
	end       context.CancelCauseFunc

	// These are set by the handshake.
	protocol protocol
	info     serverInfo

	mu        sync.Mutex
	lastID    int64
	exchanges map[int64]*exchange
	tasks     map[string]*exchange
	questions map[string]*question
	retries   awaitedRetries
	topics    map[topicKey]*topic
	// topicCounts says how many topics each caller has begun.
	topicCounts map[string]int
	listens     map[listenKey]*sharedListen
	clients     clientsSeen
	// renewListChanges reopens the subscriptions/listen that carries changes of the lists.
	renewListChanges context.CancelCauseFunc

	doubt sessionDoubt

	silentTimeouts atomic.Int32 // requests that have timed out since the process last wrote anything
	logging        atomic.Bool  // the server has been asked for its log
	called         atomic.Bool  // a client's call has been sent on it
}

// exchange is a request that waits for its answer.
type exchange struct {
	id      int64
	headers []wire.Header
	outcome chan outcome
	// stray is an error without an id, or unreadable text, on the request's own stream. It is the outcome
	// only if that ends with no answer. Only the stream's reader uses it.
	stray outcome
	// unsent reports that the process had closed its input before it had the request.
	unsent atomic.Bool
	// probe reports that the request tests what the server speaks, so any refusal is its answer.
	probe bool
	// sink takes the notifications of a subscriptions/listen.
	sink func(*wire.Message)
	// answered, if set, is raised by the answer even after a cancellation, and roundTrip waits a little for it.
	answered signal

	// These are unset in the gateway's own requests.
	client Client
	peer   Peer
	clock  *watchdog.Watchdog
	claim  *budget.Claim

	// taskEnds is set once the request has become a task, which outlives its answer.
	taskEnds time.Time
	// awaits is the task whose result this request waits for.
	awaits *exchange
}

type outcome struct {
	reply *wire.Message
	err   error
	// spilled stands for a reply that is still to be read back.
	spilled *spilledAnswer
}

// settle gives x its outcome, unless it has one.
func (x *exchange) settle(reply *wire.Message, err error) { x.deliver(outcome{reply: reply, err: err}) }

func (x *exchange) deliver(got outcome) {
	select {
	case x.outcome <- got:
	default:
	}
}

// streamEnded gives x its outcome when its own stream has no more. cause is for one that held nothing for x.
func (x *exchange) streamEnded(cause error) {
	if x.stray == (outcome{}) {
		x.stray.err = cause
	}
	x.settle(x.stray.reply, x.stray.err)
}

func isHandshake(m *wire.Message) bool {
	return m.Method == wire.Initialize || m.Method == wire.Discover
}

// roundTrip sends m under an id of our own, and waits for the answer.
func (c *connection) roundTrip(ctx context.Context, m *wire.Message, x *exchange) (*wire.Message, error) {
	if c.doubt.raised.Load() && !x.probe {
		c.checkSession(ctx)
	}
	if c.ctx.Err() != nil {
		return nil, staleError{context.Cause(c.ctx)}
	}
	c.begin(x)
	id := wire.Int(x.id)
	m.Set("id", id)
	if token := m.Meta().Get("progressToken"); !token.IsNull() {
		token.Replace(id)
	}
	err := c.transport.send(ctx, m, x)
	var got outcome
	if err == nil {
		got = c.await(ctx, x)
	} else {
		got.err = err
	}
	if got.spilled != nil {
		got = c.readBack(ctx, x, got.spilled)
	}
	if got.err != nil && ctx.Err() != nil {
		if !isHandshake(m) && !errors.Is(err, httpclient.ErrNotSent) {
			x.settle(nil, context.Cause(ctx)) // so that no more of its progress is relayed
			if x.answered != nil {
				c.abandon(x, context.Cause(ctx))
			} else {
				go c.abandon(x, context.Cause(ctx))
			}
			return nil, context.Cause(ctx)
		}
		got.err = context.Cause(ctx)
	}
	c.finish(x, got.reply)
	if isStale(got.err) {
		c.end(got.err)
	} else if !x.probe {
		c.noteRefusal(got.reply, got.err)
	}
	return got.reply, got.err
}

func (c *connection) await(ctx context.Context, x *exchange) outcome {
	if len(x.outcome) == 0 {
		select {
		case got := <-x.outcome:
			return got
		case <-ctx.Done():
			x.settle(nil, context.Cause(ctx))
		case <-c.ctx.Done():
			err := notStale(context.Cause(c.ctx)) // the call may have run, whatever another one found
			if x.unsent.Load() {
				err = staleError{err}
			}
			x.settle(nil, err)
		}
	}
	return <-x.outcome
}

func (c *connection) begin(x *exchange) {
	x.outcome = make(chan outcome, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	x.id = c.lastID
	c.exchanges[x.id] = x
	if x.peer != nil {
		c.clients.add(x.client, x.peer)
	}
}

func (c *connection) finish(x *exchange, reply *wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reply == nil || x.peer == nil || !c.keepTask(x, reply.Result()) {
		delete(c.exchanges, x.id)
	}
}

// interrupt ends the calls that wait on streams of their own, if the server is closing or
// their caller's holdings are ended. A lost session leaves them to find that out themselves.
func (c *connection) interrupt() {
	if c.slot.ctx.Err() == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.exchanges {
		if x.clock != nil {
			x.clock.Cancel(context.Cause(c.slot.ctx))
		}
	}
}

// notifyTimeout bounds the sending of a message that nobody waits for.
const notifyTimeout = 5 * time.Second

// notify sends a notification or a response.
func (c *connection) notify(m *wire.Message) error {
	ctx, cancel := context.WithTimeout(c.ctx, notifyTimeout)
	defer cancel()
	return c.transport.send(ctx, m, nil)
}

// abandon tells the server that nobody waits for x any more.
func (c *connection) abandon(x *exchange, cause error) {
	defer c.finish(x, nil)
	c.withdrawQuestions(x)
	if c.protocol.stateless() {
		return // closing the stream has told it
	}
	params := wire.Object().Set("requestId", wire.Int(x.id)).Set("reason", wire.String(cause.Error()))
	_ = c.notify(wire.NewRequest(nil, wire.Cancelled, params)) // a broken connection ends by itself
	switch {
	case wire.CodeOf(cause) == wire.CodeTimeout && c.protocol.transport == config.TransportStdio:
		c.endIfHung()
	case x.peer != nil && !c.protocol.revision.Modern():
		c.ping() // until a legacy server has seen the cancellation, a question may still come from x
	case x.answered != nil:
		c.awaitLateAnswer(x)
	}
}

// endIfHung counts a timeout, and ends a process that has been silent through too many and through a ping.
func (c *connection) endIfHung() {
	suspect := c.silentTimeouts.Add(1) >= maxSilentTimeouts
	c.ping()
	if suspect && c.silentTimeouts.Load() >= maxSilentTimeouts {
		c.end(errors.New("it has stopped answering"))
	}
}

// ping waits a while for the server to answer a request that does nothing.
func (c *connection) ping() {
	method := wire.Ping
	if c.protocol.revision.Modern() {
		method = wire.Discover
	}
	_ = c.requestBriefly(method, nil)
}

// maxSilentTimeouts is how many requests may time out while a process writes nothing, before it is replaced.
const maxSilentTimeouts = 3

// request makes a request of the gateway's own. An error response is an error.
func (c *connection) request(ctx context.Context, method string, params *wire.Value) (*wire.Value, error) {
	m := wire.NewRequest(nil, method, params)
	x := new(exchange)
	if c.protocol.revision.Modern() {
		c.addMeta(m, x, allCapabilities)
	}
	return resultOf(c.roundTrip(ctx, m, x))
}

// requestBriefly is request where no caller waits for the result.
func (c *connection) requestBriefly(method string, params *wire.Value) error {
	ctx, cancel := context.WithTimeout(c.ctx, notifyTimeout)
	defer cancel()
	_, err := c.request(ctx, method, params)
	return err
}

func resultOf(reply *wire.Message, err error) (*wire.Value, error) {
	if err != nil {
		return nil, err
	}
	return reply.Result(), reply.Err()
}
