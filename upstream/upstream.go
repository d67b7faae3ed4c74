// Package upstream reaches MCP servers: it finds their transport and revision,
// keeps their sessions and processes, and follows what they list.
//
// Calls come in and answers go out in the form of revision 2026-07-28, whatever
// the server speaks. The one exception is a question that an older server asks
// in the middle of a call, which goes to the call's Peer.
//
// A Server (server.go) keeps as many slots (slots.go) as package pool admits, each with
// one connection: a session or a process. Server.Call (call.go) picks the slot that the
// isolation setting gives the caller (isolation.go), and its connection sends the request
// over a transport (stdio.go, streamable.go, sse.go) and matches the answer to it
// (connection.go, receive.go). A Local (local.go) serves tools in this process instead.
package upstream

import (
	"context"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream/pool"
)

// Upstream is a source of tools, prompts and resources.
type Upstream interface {
	// State returns what the upstream offers now.
	State() *State
	// Call runs a request at most once. An error response is an answer, not an error.
	Call(ctx context.Context, call *Call) (*wire.Message, error)
	// Subscribe delivers updates until stop is called, across reconnections.
	Subscribe(ctx context.Context, s *Subscription) (stop func(), err error)
	// Tell reports something that a client's session did.
	Tell(session string, event SessionEvent)
	// Close ends every session and process, and waits for them. Calls that are under way fail,
	// so whoever wants them to finish waits for its own calls to return first.
	Close()
}

// Pooled is an Upstream that may keep sessions or processes for its callers.
type Pooled interface {
	// Usage returns nil if it keeps none.
	Usage() *pool.Usage
}

// SessionEvent is something that a client's session did outside any call.
type SessionEvent int

// The events.
const (
	RootsChanged SessionEvent = iota
	SessionEnded
)

// Client is the program on whose behalf a call is made.
type Client struct {
	Tenant string
	// Caller is unique across tenants.
	Caller string
	// Identity is the gateway's own record of the caller, for an upstream that acts on who that is.
	Identity any
	// Agent is the one that the client is held to, or empty.
	Agent string
	// Session is empty for a client that has none. Each of its requests then counts as a client.
	Session      string
	Capabilities *wire.Capabilities
	// LogLevel is the least severe level wanted, or empty.
	LogLevel string
	// Remote reports that the client's roots are not paths on this machine.
	Remote bool
}

// Owner is whoever an upstream session or process is kept for.
type Owner struct {
	Level config.Isolation
	ID    string
}

// Owners returns the owners that c is part of, from the narrowest.
func (c *Client) Owners() [3]Owner {
	return [3]Owner{
		{config.IsolateSession, c.Session},
		{config.IsolateCaller, c.Caller},
		{config.IsolateTenant, c.Tenant},
	}
}

// Peer takes what a server sends for a client beside its answer. It may be used after the call has ended.
type Peer interface {
	// Notify must not block.
	Notify(*wire.Message)
	// Ask returns the client's response to a request.
	Ask(ctx context.Context, method string, params *wire.Value) (*wire.Message, error)
}

// Call is one request to an upstream.
type Call struct {
	// Message has the server's own names. Its id and _meta are changed in place.
	Message *wire.Message
	Client  Client
	Peer    Peer
	// Claim is charged for the memory that the answer takes. It may be nil.
	Claim *budget.Claim
	// Item is the tool or event that is called, if it is one.
	Item *Item
	// Deliver, if set, takes the notifications of an events/stream. It must not block.
	Deliver func(*wire.Message)
	// Headers are the client's Mcp-Param headers that no x-mcp-header in the tool's schema accounts for.
	Headers []wire.Header
	// Trace carries the trace context to any HTTP server.
	Trace []wire.Header
	// Authorizer gives an HTTP tool's request the caller's credentials. It is nil if there are only fixed ones.
	Authorizer Authorizer
	// Custom reports that the method is not one of the specification's.
	Custom bool
	// TakesTasks reports that the client can use a task of revision 2025-11-25.
	TakesTasks bool
	// Visited reports that the call is a retry, after the user agreed to visit a URL.
	Visited bool
	// ConnectionID, if set, names the session or process that the call must go to, as a task's calls must.
	ConnectionID string
	// OnConnection, if set, learns that ID before the call is sent. A stateless server has none.
	OnConnection func(id string)
}

// Subscription asks for the updates of one resource or one task.
type Subscription struct {
	Client Client
	Peer   Peer
	URI    string
	TaskID string
	// ConnectionID is as in a Call.
	ConnectionID string
	// Deliver gets its own copy of each notification. It must not block.
	Deliver func(*wire.Message)
}

// State is a snapshot of an upstream. It is never changed.
type State struct {
	// Listing is nil until the server has first been read, and stays while it is down.
	Listing *Listing
	// Own holds the listings of owners whose own session lists something else.
	Own map[Owner]*Listing
	// FreshUntil is the end of the time to live that the server gave its lists.
	FreshUntil time.Time
	Transport  config.Transport
	// Err says why the server is down. It is for the operator, not for callers.
	Err error
	// Advice, also for the operator, names the setting that may cure calls which fail although the server is up.
	Advice string
}

// Starting reports whether the first attempt to connect is still under way.
func (s *State) Starting() bool { return s.Listing == nil && s.Err == nil }

// ListingFor returns what the upstream lists for one of owners, or else for everyone.
func (s *State) ListingFor(owners [3]Owner) *Listing {
	for _, owner := range owners {
		if own := s.Own[owner]; own != nil {
			return own
		}
	}
	return s.Listing
}
