package credentials

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream"
	"github.com/mcpgateway/mcp-gateway/upstream/openapi"
	"github.com/mcpgateway/mcp-gateway/upstream/pool"
)

// Server is an upstream that each caller reaches as themselves. Each has an upstream.Server
// of their own, so no two ever share a session, a stream, a connection or a catalog.
// HTTP tools have none of those to keep apart, and are shared (tools.go).
type Server struct {
	config    config.Server
	options   upstream.Options
	host      Host
	oauthHTTP *oauthHTTP
	shared    tokenSource // of client credentials
	log       *slog.Logger
	// addresses are those that its users' accounts are tied to.
	addresses string
	// warnOfTie says once that the config has left accounts behind.
	warnOfTie sync.Once
	// public reads what the server lists with no account. It is nil unless users connect their own.
	// For HTTP tools it is the tools themselves, and toolCallers holds each caller's credentials.
	public      upstream.Upstream
	toolCallers *lru.Cache[string, *authorizer]
	// connect is the tool that the gateway adds to such a server.
	connect *upstream.Item
	// waiting holds, by user, the legacy client that was last sent to the connect page.
	waiting *lru.Cache[string, waitingClient]

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	state   atomic.Pointer[upstream.State]
	mu      sync.Mutex
	members map[string]*member // by caller
	pool    *pool.Pool
	kept    *lru.Cache[string, keptListing] // by caller
	// shown holds each of the server's listings with the connect tool added.
	shown map[*upstream.Listing]*upstream.Listing
}

func newServer(cfg config.Server, options upstream.Options, host Host) *Server {
	options.Turns = upstream.NewTurns()
	s := &Server{
		config: cfg, options: options, host: host, addresses: addressesOf(&cfg),
		log: options.Logger.With("upstream", cfg.Name), members: map[string]*member{},
	}
	s.kept, _ = lru.New[string, keptListing](maxKept)
	s.toolCallers, _ = lru.New[string, *authorizer](maxToolCallers)
	return s
}

func (s *Server) start() (upstream.Upstream, error) {
	var memory *pool.Memory
	if s.config.Command != "" {
		memory = s.options.Memory
	}
	s.pool = pool.New(&s.mu, s.config.MaxSessions, memory)
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.startPublic(); err != nil {
		s.stop(err)
		s.pool.Close()
		return nil, err
	}
	if s.config.Credentials.Personal() {
		s.connect = connectTool(s.config.Name)
		s.waiting, _ = lru.New[string, waitingClient](maxWaiting)
	}
	s.running.Go(s.followAccounts())
	s.publish()
	s.running.Go(s.closeIdle)
	return s, nil
}

func (s *Server) startPublic() (err error) {
	options := s.options
	options.OnChange = s.republish
	switch {
	case s.config.HTTPTools != nil:
		s.public, err = openapi.Start(s.config, options)
	case s.config.Credentials.Personal():
		options.Authorizer = newAuthorizer(s.config.Credentials, nil)
		options.Pool = s.pool
		s.public, err = upstream.Start(s.config, options)
	}
	return err
}

// Config returns what the server was started with.
func (s *Server) Config() *config.Server { return &s.config }

// State implements upstream.Upstream.
func (s *Server) State() *upstream.State { return s.state.Load() }

// Usage implements upstream.Pooled. It counts callers, each of whom may have several sessions.
func (s *Server) Usage() *pool.Usage {
	if s.config.HTTPTools != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return new(s.pool.Usage())
}

// Call implements upstream.Upstream.
func (s *Server) Call(ctx context.Context, call *upstream.Call) (*wire.Message, error) {
	caller, err := s.callerOf(call.Client.Identity)
	if err != nil {
		return nil, err
	}
	try := s.call
	if call.Visited && s.config.Credentials.Personal() {
		try = s.callOnceConnected
	}
	reply, err := try(ctx, caller, call)
	if needed, ok := errors.AsType[*upstream.ConsentError](err); ok {
		return s.askToConnect(caller, call, needed)
	}
	return reply, s.explainWait(err)
}

func (s *Server) call(ctx context.Context, caller *Caller, call *upstream.Call) (*wire.Message, error) {
	if s.config.HTTPTools != nil {
		return s.callTool(ctx, caller, call)
	}
	m, err := s.enter(ctx, caller)
	if err != nil {
		return nil, err
	}
	defer s.leave(m)
	if s.isConnectTool(call) {
		return s.reportConnected(ctx, m.account, m.State())
	}
	if err := m.checkSecret(ctx); err != nil {
		return nil, err
	}
	reply, err := m.Call(context.WithValue(ctx, callerKey{}, caller), call)
	return reply, m.authorizer.maskErr(err)
}

// Subscribe implements upstream.Upstream.
func (s *Server) Subscribe(ctx context.Context, sub *upstream.Subscription) (func(), error) {
	if s.config.HTTPTools != nil {
		return s.public.Subscribe(ctx, sub)
	}
	caller, err := s.callerOf(sub.Client.Identity)
	if err != nil {
		return nil, err
	}
	stop, err := s.subscribe(ctx, caller, sub)
	if needed, ok := errors.AsType[*upstream.ConsentError](err); ok {
		_, err = s.invite(caller, needed)
	}
	return stop, s.explainWait(err)
}

func (s *Server) subscribe(ctx context.Context, caller *Caller, sub *upstream.Subscription) (func(), error) {
	m, err := s.enter(ctx, caller)
	if err != nil {
		return nil, err
	}
	defer s.leave(m)
	if err := m.checkSecret(ctx); err != nil {
		return nil, err
	}
	stop, err := m.Subscribe(context.WithValue(ctx, callerKey{}, caller), sub)
	if err != nil {
		return nil, m.authorizer.maskErr(err)
	}
	m.subscriptions.Add(1)
	return sync.OnceFunc(func() {
		stop()
		m.subscriptions.Add(-1)
	}), nil
}

// Load reads the server as a caller, so that State has that caller's own listing. It waits until ctx ends at most.
// Its only error is that the caller's turn did not come within the server's timeout.
func (s *Server) Load(ctx context.Context, identity any) error {
	caller, err := s.callerOf(identity)
	if err != nil || s.config.HTTPTools != nil || s.kept.Contains(caller.ID) {
		return nil //nolint:nilerr // there is nothing to read
	}
	m, err := s.enter(ctx, caller)
	if err == nil {
		s.leave(m)
	}
	if pool.IsFull(err) {
		return s.explain(wire.CodeUnavailable, err)
	}
	return nil
}

// Tell implements upstream.Upstream.
func (s *Server) Tell(session string, event upstream.SessionEvent) {
	for _, m := range s.all() {
		m.Tell(session, event)
	}
}

// Close implements upstream.Upstream.
func (s *Server) Close() {
	s.mu.Lock() // no member is started once this is done
	s.stop(errClosing)
	s.pool.Close()
	s.mu.Unlock()
	if s.public != nil {
		s.public.Close()
	}
	s.running.Wait()
}

// explain returns err as a caller is told it.
func (s *Server) explain(code int, err error) error {
	return wire.Errorf(code, "upstream %q: %v", s.config.Name, err)
}

// explainWait explains an error that ended the wait for a place in the pool, and returns any other as it is.
func (s *Server) explainWait(err error) error {
	if pool.IsFull(err) || errors.Is(err, errClosing) {
		return s.explain(wire.CodeUnavailable, err)
	}
	return err
}
