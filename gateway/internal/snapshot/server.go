package snapshot

import (
	"context"
	"net/url"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/lifecycle"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream"
	"github.com/mcpgateway/mcp-gateway/upstream/process/sandbox"
)

// successorWait is how long a changed server's old instance goes on serving while the new one starts.
const successorWait = time.Minute

// Server is a configured upstream across reloads. A reload that changes how it is reached starts a new instance,
// which takes over once it is ready.
type Server struct {
	current atomic.Pointer[instance]
	// successor is the instance that will take over, if any. It is guarded by the building lock.
	successor *instance
	// holds counts the calls that have been routed here, including those that have not been sent yet.
	holds   lifecycle.Counter
	removed atomic.Bool
	closed  chan struct{}
}

// instance is one start of a server.
type instance struct {
	upstream.Upstream
	spec    instanceSpec
	address string // its host and port, for spans
	// launcher is nil unless it is a command.
	launcher *sandbox.Launcher
	started  time.Time
	// users counts the calls and subscriptions that it must finish before it is closed.
	users lifecycle.Counter
}

// instanceSpec is all that a running instance depends on. While it stays the same, a reload keeps the instance.
type instanceSpec struct {
	server    config.Server
	maxResult int
	caFile    string // the file's contents
	sandbox   *config.Sandbox
}

func specOf(server config.Server, cfg *config.Config) instanceSpec {
	// The gateway applies these itself, outside the instance.
	server.Prefix = ""
	server.Tools = nil
	server.Pin = ""
	server.Redact = nil
	server.Cache = config.Cache{}
	server.RateLimit = config.Rate{}
	server.MaxConcurrent = 0
	server.ValidateArguments = false

	caFile, _ := os.ReadFile(server.CAFile) // starting the instance reports a failure
	return instanceSpec{server, cfg.MaxResult, string(caFile), cfg.SandboxOf(&server)}
}

// suits reports whether an instance can go on as a server of a new configuration.
func (i *instance) suits(spec instanceSpec) bool { return i != nil && reflect.DeepEqual(i.spec, spec) }

// Close implements upstream.Upstream.
func (i *instance) Close() {
	i.Upstream.Close()
	if i.launcher != nil {
		i.launcher.Close()
	}
}

// ServerOf returns the configured server behind a source, or nil for the gateway's own tools.
func ServerOf(source *catalog.Source) *Server {
	server, _ := source.Upstream.(*Server)
	return server
}

// Hold keeps a server running until Release, even if a reload removes it. It reports false, and holds nothing, if
// the server has been removed already. On nil it succeeds.
func (s *Server) Hold() bool {
	if s == nil {
		return true
	}
	// The hold is counted first, so that a removal either waits for it or is seen here.
	s.holds.Begin()
	if s.Removed() {
		s.holds.End()
		return false
	}
	return true
}

// Removed reports whether a reload has removed the server. On nil it is false.
func (s *Server) Removed() bool { return s != nil && s.removed.Load() }

// Release ends a Hold.
func (s *Server) Release() {
	if s != nil {
		s.holds.End()
	}
}

// Address returns the host and port of a server that is reached by URL. It is empty for any other, and on nil.
func (s *Server) Address() string {
	if s == nil {
		return ""
	}
	return s.current.Load().address
}

// Instance returns the instance that calls go to now, to be compared with an earlier one.
func (s *Server) Instance() upstream.Upstream { return s.current.Load() }

// Closed is closed when the server has been removed, or the gateway has stopped, and its last instance has ended.
func (s *Server) Closed() <-chan struct{} { return s.closed }

// acquire returns the current instance, with one more user.
func (s *Server) acquire() *instance {
	for {
		i := s.current.Load()
		i.users.Begin()
		// A successor is swapped in before the old instance is closed, so one that is still current will wait for us.
		if s.current.Load() == i {
			return i
		}
		i.users.End()
	}
}

// State implements upstream.Upstream.
func (s *Server) State() *upstream.State { return s.current.Load().State() }

// Call implements upstream.Upstream.
func (s *Server) Call(ctx context.Context, call *upstream.Call) (*wire.Message, error) {
	i := s.acquire()
	defer i.users.End()
	return i.Call(ctx, call)
}

// Subscribe implements upstream.Upstream. A subscription to a resource keeps its instance running, so that no update
// is lost before the subscriber has moved to the successor: it must move when its snapshot is Rerouted.
func (s *Server) Subscribe(ctx context.Context, sub *upstream.Subscription) (func(), error) {
	i := s.acquire()
	defer i.users.End()
	stop, err := i.Subscribe(ctx, sub)
	if err != nil || sub.TaskID != "" { // a task cannot move
		return stop, err
	}
	i.users.Begin()
	return sync.OnceFunc(func() {
		stop()
		i.users.End()
	}), nil
}

// Tell implements upstream.Upstream.
func (s *Server) Tell(session string, event upstream.SessionEvent) {
	s.current.Load().Tell(session, event)
}

// Close implements upstream.Upstream.
func (s *Server) Close() { s.current.Load().Close() }

// startServers starts an instance for each server that is new or has changed. It leaves those that run alone.
// A server whose successor is still wanted has a nil entry. On an error it returns the instances that it had started.
func (m *Manager) startServers(next, old *Settings) (map[string]*instance, error) {
	m.protect(next.Config)
	started := map[string]*instance{}
	for _, source := range next.Sources {
		cfg := next.Config.WithOwnData(source.Config)
		spec := specOf(cfg, next.Config)
		running := old.Servers[cfg.Name]
		if running != nil && running.current.Load().suits(spec) {
			continue
		}
		if running != nil && running.successor.suits(spec) {
			started[cfg.Name] = nil
			continue
		}
		options := m.upstreamOptions(source, next.Config)
		options.Launcher = m.newLauncher(cfg, next.Config, options.Logger)
		up, err := m.startUpstream(cfg, options)
		if err != nil {
			return started, err
		}
		i := &instance{Upstream: up, spec: spec, launcher: options.Launcher, started: time.Now()}
		if u, err := url.Parse(cfg.URL); err == nil && u.Host != "" {
			i.address = httpclient.Address(u)
		}
		started[cfg.Name] = i
	}
	return started, nil
}

// installServers gives each of next's sources its server.
func (m *Manager) installServers(next, old *Settings, started map[string]*instance) {
	for _, source := range next.Sources {
		name := source.Config.Name
		server := old.Servers[name]
		_, changed := started[name]
		switch {
		case server == nil:
			server = &Server{closed: make(chan struct{})}
			server.current.Store(started[name])
		case started[name] != nil:
			m.retire(server.successor)
			server.successor = started[name]
		case !changed:
			m.retire(server.successor) // the change that it was started for has been undone
			server.successor = nil
		}
		source.Upstream = server
		next.Servers[name] = server
	}
}

// removeServers closes the servers that next no longer has, each once its calls have ended.
func (m *Manager) removeServers(next, old *Settings) {
	for _, name := range missingFrom(next.Servers, old.Servers) {
		server := old.Servers[name]
		server.removed.Store(m.life.Context().Err() == nil) // at shutdown, calls are told of that instead
		m.serverLogs.Delete(name)
		m.retire(server.successor)
		m.life.Go(func() {
			server.holds.Wait(m.life.Context())
			m.closeWhenUnused(server.current.Load())
			close(server.closed)
		})
	}
}

// promoteSuccessor lets a server's successor take over unless that would lose something, and reports whether it did.
func (m *Manager) promoteSuccessor(server *Server) bool {
	next := server.successor
	if next == nil {
		return false
	}
	current := server.State()
	stillWorks := current.Listing != nil && current.Err == nil
	if stillWorks && next.State().Starting() && time.Since(next.started) < successorWait {
		return false
	}
	m.retire(server.current.Swap(next))
	server.successor = nil
	return true
}

// retire closes an instance in the background. It does nothing with nil.
func (m *Manager) retire(i *instance) {
	if i != nil {
		m.life.Go(func() { m.closeWhenUnused(i) })
	}
}

func (m *Manager) closeWhenUnused(i *instance) {
	i.users.Wait(m.life.Context())
	i.Close()
}
