package gateway

import (
	"context"
	"net/http"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/admin"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/cluster"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/exchange"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/front"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/offboard"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/people"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/pins"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/proxy"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/session"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/web"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/javascript"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/policy/approval"
	"github.com/mcpgateway/mcp-gateway/policy/label"
	"github.com/mcpgateway/mcp-gateway/telemetry"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

// start makes the parts, serves the first configuration, and starts the background work.
func (g *Gateway) start(cfg *config.Config, options Options) error {
	g.resume(cfg, options)
	if err := g.startTelemetry(cfg, options); err != nil {
		return err
	}
	g.wire(cfg, options)
	if err := g.overlay.Start(g.life.Context()); err != nil {
		return err
	}
	if !options.NoReplica {
		g.state.KeepRoom(cfg)
	}
	// Only a gateway that can serve joins the others, which then send it callers.
	if g.state.Redis != nil && !options.NoReplica {
		if err := g.join(cfg); err != nil {
			return err
		}
	}
	g.life.Go(g.sessions.Run)
	g.life.Go(g.snapshots.Run)
	g.life.Go(g.proxy.Run)
	g.life.Go(func() { g.overlay.Follow(g.life.Context()) })
	g.life.Go(func() { g.pins.Run(g.life.Context()) })
	g.life.Go(func() { g.people.Run(g.life.Context()) })
	if !options.NoReplica { // a command's file may lack keys that the served one has
		g.life.Go(func() { g.offboard.Run(g.life.Context()) })
	}
	g.started.Store(true)
	return nil
}

// resume takes over the sessions and stats of the gateway that ran before this one. A gateway that serves only its own
// program leaves them alone, and so does one whose config, written in Go, names no directory of its own.
func (g *Gateway) resume(cfg *config.Config, options Options) {
	embedded, ok := g.state.Store.(*store.Embedded)
	if !ok || options.NoReplica || cfg.Path == "" && cfg.DataDir == "" {
		return
	}
	if err := embedded.Resume(); err != nil {
		g.log.Warn("the sessions and stats of the last run are lost", "error", err)
	}
}

func (g *Gateway) startTelemetry(cfg *config.Config, options Options) (err error) {
	g.telemetry, err = telemetry.New(g.life.Context(), cfg, telemetry.Options{
		Counters: g.state.Store, Log: g.log, Version: Version(), Gauges: g.gauges,
	})
	if err != nil || options.OnEvent == nil {
		return err
	}
	_, err = g.Subscribe(options.OnEvent)
	return err
}

// wire makes the parts, from the lowest up. A part that must call one above it gets a function that does.
func (g *Gateway) wire(cfg *config.Config, options Options) {
	dataDir := func() (string, error) { return store.Dir(cfg.DataDir, cfg.Path) }
	memory := budget.New(budget.OfMemory(), dataDir, g.log)
	approvals := approval.NewQueue(g.state.Store, g.state.Sealer)
	labels := label.NewKeeper(g.state.Store)
	g.registry = newRegistry(g)
	g.people = people.NewDirectory(g.state.Store, g.log)

	g.pins = pins.NewKeeper(g.state.Store, pins.Options{
		Logger:   g.log,
		OnChange: func() { g.snapshots.NoteChange() },
		Report:   func(change pins.Change) { g.admin.ReportToolChange(change) },
	})
	g.overlay = overlay.New(cfg, overlay.Options{
		Store: g.state.Store, Sealer: g.state.Sealer, Evidence: g.state, Logger: g.log, Command: options.NoReplica,
		Check:  snapshot.Check,
		Extend: g.registry.extend,
		Apply:  g.apply,
		OnRevoke: func() {
			g.sessions.RecheckCredentials()
			g.offboard.NoteChange()
		},
	})
	g.snapshots = snapshot.NewManager(snapshot.Options{
		Name: Name, Version: Version(), Log: g.log, Life: g.life, State: g.state, Telemetry: g.telemetry,
		Budget: memory, Pins: g.pins, StoredKeys: g.overlay, KeyValidator: options.KeyValidator, Only: options.Only,
		Seen:       g.people.Seen,
		AdminTools: func() ([]upstream.Offer, string) { return g.admin.Tools(), admin.Instructions },
		RunScript: func(ctx context.Context, call *upstream.Call, code string, input []byte) javascript.Outcome {
			return g.proxy.RunScriptTool(ctx, call, code, input)
		},
		ConnectLink: func(user, server, scope string) (string, error) { return g.pages.ConnectLink(user, server, scope) },
		Listeners:   func() []*auth.Caller { return g.sessions.Listeners() },
		OnRefresh:   g.refreshed,
	})
	g.sessions = session.NewManager(session.Options{
		Life: g.life, Store: g.state.Store, Telemetry: g.telemetry, Snapshot: g.snapshots.Current,
	})
	g.proxy = proxy.New(proxy.Options{
		Name: Name, Version: Version(), Log: g.log, Life: g.life, State: g.state, Telemetry: g.telemetry,
		Snapshots: g.snapshots, Sessions: g.sessions, Approvals: approvals, Labels: labels,
		Budget: memory, Middleware: options.Middleware, ConfigErr: g.overlay.Err,
		ApprovalLink: func(id string) string { return g.pages.ApprovalLink(id) },
	})
	g.offboard = offboard.New(offboard.Options{
		Snapshots: g.snapshots, Sessions: g.sessions, Overlay: g.overlay, Approvals: approvals, Log: g.log,
	})
	g.admin = admin.New(admin.Options{
		Snapshots: g.snapshots, Overlay: g.overlay, Approvals: approvals, Pins: g.pins, Telemetry: g.telemetry,
		Logger: g.log, Version: Version(), Command: options.NoReplica, People: g.people, Offboard: g.offboard,
		Labels: labels, Answer: g.proxy.AnswerLocal, OperatorOf: proxy.OperatorOf, Sealer: g.state.Sealer,
	})
	g.pages = web.New(web.Options{
		Context: g.life.Context(), Store: g.state.Store, Sealer: g.state.Sealer, Logger: g.log, Version: Version(),
		Exchanges:  exchange.Starter{Settings: g.snapshots.Settings, Recorder: g.proxy},
		Operations: g.admin, ForListing: g.snapshots.ForListing, Audit: g.telemetry.Audit, ConfigErr: g.overlay.Err,
		ForwardToHome:   func(x *exchange.Exchange) bool { return g.front.ForwardPage(x) },
		HasKeyValidator: options.KeyValidator != nil, HasPersonalKeys: g.overlay.Ring().HasPersonalKeys,
	})
	g.front = front.New(front.Options{
		Log: g.log, Life: g.life, Budget: memory, Snapshots: g.snapshots, Sessions: g.sessions, Proxy: g.proxy,
		Operations: g.admin, Pages: g.pages.Routes, ConfigErr: g.overlay.Err, StoreErr: g.state.Store.Ready,
	})
}

// apply serves a configuration, ends the streams of credentials that it no longer has, and tells the other clients
// what has changed for them.
func (g *Gateway) apply(cfg *config.Config) error {
	if err := g.snapshots.Apply(cfg); err != nil {
		return err
	}
	g.sessions.RecheckCredentials()
	g.sessions.AnnounceChanges()
	return nil
}

// refreshed tells clients what the servers now list, and the other replicas that servers have started here.
func (g *Gateway) refreshed() {
	g.sessions.AnnounceChanges()
	if g.started.Load() && g.node != nil {
		g.node.Review()
	}
}

// join makes the gateway one of the replicas on its Redis.
func (g *Gateway) join(cfg *config.Config) error {
	// Another replica may forward a request before Join has returned the node that serving it needs.
	joined := make(chan struct{})
	defer close(joined)
	node, err := cluster.Join(g.state.Redis, cluster.Options{
		Cluster:   cfg.Cluster,
		Secrets:   append([]string{cfg.Secret}, cfg.OldSecrets...),
		Logger:    g.log,
		OnMembers: g.state.Limiter.SetReplicas,
		OnMessage: func(topic string, message []byte) bool {
			<-joined
			return g.sessions.Hear(topic, message)
		},
		Unfit:     func() bool { return g.telemetry.AuditErr() != nil || g.overlay.Err() != nil },
		Servers:   func() (int, bool) { return g.snapshots.Current().Load() },
		Residents: residents{g, joined},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-joined
			g.front.ServeForwarded(w, r)
		}),
	})
	if err != nil {
		return err
	}
	g.node = node
	g.front.Node = node
	g.proxy.ReplicaID = node.ID
	g.sessions.Join(node)
	return nil
}

func (g *Gateway) gauges(ctx context.Context) telemetry.Gauges {
	if !g.started.Load() {
		return telemetry.Gauges{}
	}
	gauges := telemetry.Gauges{Sessions: g.sessions.Count(), CallsInFlight: g.life.Calls.Count()}
	for _, s := range g.Servers() {
		server := telemetry.ServerGauges{Name: s.Name, Up: s.State == StateReady, Tools: s.Tools}
		if p := s.Pool; p != nil {
			server.Pool = &telemetry.PoolGauges{InUse: p.InUse, Limit: p.Limit, Waiting: p.Waiting, Memory: p.Memory}
		}
		gauges.Servers = append(gauges.Servers, server)
	}
	pending, _ := g.admin.PendingApprovals(ctx) // the store logs its own failure
	gauges.PendingApprovals = len(pending)
	return gauges
}
