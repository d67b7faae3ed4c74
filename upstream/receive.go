package upstream

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// meter wraps a stream so that its large messages count against the memory budget. via is as for receive.
func (c *connection) meter(ctx context.Context, stream io.Reader, via *exchange) *budget.Meter {
	options := &c.server.options
	of := budget.Stream{Tenant: c.slot.tenant, Server: c.server.config.Name, Limit: options.MaxResult}
	if via != nil {
		of.Call = via.claim
	}
	return options.Budget.Meter(ctx, stream, of)
}

// receive handles one message or batch from the server. via is the request on
// whose own stream it came, or nil on a stream that all requests share. It waits
// for nothing but memory, since other calls may be waiting behind it.
func (c *connection) receive(data wire.Clipped, via *exchange, from *budget.Meter) {
	defer from.Pass(nil)
	switch {
	case data.TooLarge:
		c.rejectLarge(data.B, via)
	case wire.IsBatch(data.B):
		batch, err := wire.SplitBatch(data.B)
		if err != nil {
			c.reject(data.B, via, badAnswer("sent %v", err))
		}
		for _, text := range batch {
			c.receiveOne(&wire.Buffer{B: text}, via, from)
		}
	default:
		c.receiveOne(data.Buffer, via, from)
	}
}

func tooLarge(limit int) error {
	return badAnswer(
		"sent a message that is too large: over %d bytes (max_result, or the memory for messages if that is less)",
		limit)
}

func (c *connection) receiveOne(text *wire.Buffer, via *exchange, from *budget.Meter) {
	m, err := wire.ParseLoosely(text)
	if err != nil {
		c.reject(text.B, via, badAnswer("sent %v", err))
		return
	}
	c.server.redact(m)
	switch {
	case m.IsResponse():
		c.receiveAnswer(m, text.B, via, from)
	case m.IsRequest():
		c.receiveQuestion(m, via)
	default:
		c.receiveNotification(m, via)
	}
}

// exchangeFor returns the request that has the given id, if it may be addressed from via.
func (c *connection) exchangeFor(id *wire.Value, via *exchange) *exchange {
	n, ok := id.LooseInt()
	if !ok {
		return nil
	}
	if via != nil && via.id == n {
		return via
	}
	if via != nil && c.protocol.stateless() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.exchanges[n]
}

func (c *connection) receiveAnswer(m *wire.Message, text []byte, via *exchange, from *budget.Meter) {
	x := c.exchangeFor(m.ID(), via)
	switch {
	case via != nil && x == via:
		from.Pass(via.claim)
		via.settle(m, nil)
	case via != nil && m.ID() == nil:
		from.Pass(nil)
		via.stray = outcome{reply: m}
	case via == nil && x != nil:
		c.handOver(m, text, x, from)
		x.answered.raise()
	default:
		c.server.log.Debug("ignored an answer that nobody waits for", "id", m.ID().String(), "error", m.Err())
	}
}

// rejectLarge is reject for a message of which only the two ends were kept, so that its id may be lost.
func (c *connection) rejectLarge(ends []byte, via *exchange) {
	err := tooLarge(c.server.options.MaxResult)
	remains := wire.Salvage(ends)
	if remains.ID == nil && remains.Response && remains.Labelled {
		if x := cmp.Or(via, c.onlyExchange()); x != nil {
			x.settle(nil, err)
			return
		}
	}
	c.reject(ends, via, err)
}

// reject fails the exchange that an unreadable message names by its id. Anything else is no answer, and fails nothing.
func (c *connection) reject(text []byte, via *exchange, err error) {
	remains := wire.Salvage(text)
	x := c.exchangeFor(remains.ID, via)
	switch {
	case remains.Labelled && remains.Call && remains.ID != nil:
		c.answer(remains.ID, nil, func(*question) (*wire.Message, error) {
			return nil, wire.Errorf(wire.CodeInvalidRequest, "the server %v", err)
		})
	case remains.Labelled && remains.Response && x != nil && (via == nil || x == via):
		x.settle(nil, err)
	case via != nil && !remains.Call:
		if via.stray.reply == nil {
			via.stray.err = err
		}
	case remains.Labelled:
		c.server.log.Warn("ignored a message", "reason", err)
	default:
		// Many servers print a banner before their first message.
		c.server.log.Info("stdout", "line", logLine(text))
	}
}

// onlyExchange returns the one request that waits for an answer, if there is just one.
func (c *connection) onlyExchange() (only *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.exchanges {
		if x.sink != nil || !x.taskEnds.IsZero() {
			continue
		}
		if only != nil {
			return nil
		}
		only = x
	}
	return only
}

func (c *connection) receiveNotification(m *wire.Message, via *exchange) {
	params := m.Params()
	if via == nil {
		via = c.exchangeFor(m.Meta().Get(wire.MetaSubscriptionID), nil)
	}
	switch {
	case strings.HasSuffix(m.Method, "/list_changed"):
		c.listsChanged()
	case via != nil && via.sink != nil:
		via.sink(m)
	case m.Method == wire.Progress:
		x := c.exchangeFor(params.Get("progressToken"), via)
		if x != nil && x.peer != nil && len(x.outcome) == 0 {
			x.clock.NoteProgress()
			x.peer.Notify(m)
		}
	case m.Method == wire.Cancelled:
		c.receiveCancellation(params.Get("requestId"))
	case m.Method == wire.ResourceUpdated:
		c.deliver(m, listenKey{})
	default:
		if to := c.addressee(m, via); to.peer != nil {
			to.peer.Notify(m)
		}
	}
}

// maxLogLine bounds a line of a server's output in our log.
const maxLogLine = 4096

// logLine returns a line of a server's output as our log shows it.
func logLine(line []byte) string {
	line = bytes.TrimRight(line, "\r\n")
	// A line may be huge, so only as much is copied as shows that it is too long.
	return clip.Marked(string(line[:min(len(line), maxLogLine+1)]), maxLogLine, clip.Ellipsis)
}

// logEnds is logLine for a line of which only the two ends were kept, each as long as the other.
func logEnds(ends []byte) string {
	head, tail := ends[:len(ends)/2], ends[len(ends)/2:]
	return strings.ToValidUTF8(string(head)+clip.Ellipsis+logLine(tail), "")
}
