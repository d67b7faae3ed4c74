package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway"
	"github.com/mcpgateway/mcp-gateway/internal/connlimit"
	"github.com/mcpgateway/mcp-gateway/internal/socket"
)

// drainTimeout leaves time to stop the child processes within Kubernetes's default of 30 seconds.
const drainTimeout = 25 * time.Second

func newServe() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Serve the configured servers over HTTP", Args: noArguments}
	path, listen := configFlag(cmd), listenFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// SIGHUP is caught first, or it would end a gateway that waits for its file.
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		file := &configFile{path: *path, options: config.Options{Listen: *listen}}
		cfg, warnings, err := file.loadFirst(cmd.Context())
		printWarnings(warnings)
		if err != nil {
			return withHint(*path, err)
		}
		return serve(cmd.Context(), file, cfg, hangups)
	}
	return cmd
}

func serve(ctx context.Context, file *configFile, cfg *config.Config, hangups <-chan os.Signal) error {
	defer runtime.KeepAlive(make([]byte, ballastSize))
	limitHeap()
	listener, err := listenTCP(cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	log := newLogger(cfg.Log)
	g, err := gateway.New(cfg, gateway.Options{Logger: log})
	if err != nil {
		return err
	}
	defer g.Close()
	failed := make(chan error, 2)
	// A call in flight needs a descriptor for its server too, so clients get half.
	clients := connlimit.New(connlimit.Descriptors()/2, log)
	server := newServer(g, clients, log)
	metrics, err := serveMetrics(g, cfg.Metrics.Listen, clients, log, failed)
	if err != nil {
		return err
	}
	listenForCommands(g, log)
	scheme := "http"
	var accepting net.Listener = socket.Listener{TCPListener: listener}
	if settings := g.TLSConfig(); settings != nil {
		scheme = "https"
		accepting = tls.NewListener(accepting, settings)
	}
	go func() { failed <- server.Serve(accepting) }()
	local := localURL(scheme, listener.Addr().String())
	fmt.Printf("Serving MCP at %s (%s)\n%s", local+"/mcp", describeAccess(cfg), metrics)
	if cfg.PublicURL != "" {
		fmt.Printf("Clients use %s/mcp\n", cfg.PublicURL)
	}
	if cfg.Admin.Access != config.AccessNone {
		fmt.Printf("The console is at %s/admin/\n", cmp.Or(cfg.PublicURL, local))
	}
	go file.follow(ctx, g, hangups, log)
	go releaseWhenQuiet(ctx, readHeap, releaseMemory)
	g.WaitReady(ctx)
	printServers(os.Stdout, g.Servers())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	log.Info("shutting down; a second signal ends the calls in flight")
	shutDown(g, server, listener, cfg.Redis.URL != "")
	return err
}

func newServer(handler http.Handler, clients *connlimit.Table, log *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       5 * time.Minute,
		// Longer than a load balancer's, so that it is the one to close an idle connection.
		IdleTimeout:    15 * time.Minute,
		MaxHeaderBytes: 128 << 10,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 1000, // as many as a session may have in flight
			// A response's own deadline ends only its stream, which does not free a connection that nobody reads.
			WriteByteTimeout: time.Minute,
		},
		ErrorLog: newServerLog(log),
	}
	clients.Guard(server)
	socket.Expose(server)
	return server
}

// serveMetrics serves /metrics until the process exits, and returns the line that says where.
func serveMetrics(
	g *gateway.Gateway, address string, clients *connlimit.Table, log *slog.Logger, failed chan<- error,
) (string, error) {
	if address == "" {
		return "", nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", fmt.Errorf("metrics.listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", g.MetricsHandler())
	go func() { failed <- newServer(mux, clients, log).Serve(listener) }()
	return "Metrics are at " + localURL("http", listener.Addr().String()) + "/metrics\n", nil
}

func listenForCommands(g *gateway.Gateway, log *slog.Logger) {
	if err := g.ListenForCommands(); err != nil {
		const message = `"gateway approvals" and "gateway pins" cannot reach this gateway locally; ` +
			"set a data_dir that can be written"
		log.Warn(message, "error", err)
	}
}

// shutDown lets the calls in flight finish, unless a second signal comes.
func shutDown(g *gateway.Gateway, server *http.Server, listener *net.TCPListener, isReplica bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	g.Drain(ctx)
	// A call in flight may wait for its client to answer a question. A replica gets
	// that answer through the other replicas, but a lone gateway must keep listening.
	if isReplica {
		closeGently(listener)
	}
	deadline := time.Now().Add(drainTimeout)
	drainCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	g.Shutdown(drainCtx)

	// Only the last responses remain to be written. A replica may also be relaying calls for the others.
	flushTimeout := 2 * time.Second
	if isReplica {
		flushTimeout = max(flushTimeout, time.Until(deadline))
	}
	flushCtx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	if err := server.Shutdown(flushCtx); err != nil {
		_ = server.Close()
	}
}

// localURL returns the URL at which this machine reaches an address that it listens on.
func localURL(scheme, address string) string {
	host, port, _ := net.SplitHostPort(address) // the configuration has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return scheme + "://" + net.JoinHostPort(host, port)
}
