package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
)

// Attach serves an upstream as if the configuration had it, with the same defaults.
// It returns once the server has been read or has failed, or when ctx ends. One that
// is down stays attached and is tried again; Gateway.Servers says why.
func (r *Registry) Attach(ctx context.Context, server config.Server) error {
	if _, err := r.attach(server); err != nil {
		return err
	}
	r.waitForServer(ctx, server.Name)
	return nil
}

// attach returns a channel that is closed once the server has been taken away, and has finished its calls.
func (r *Registry) attach(server config.Server) (closed <-chan struct{}, err error) {
	if !hasOneSource(server) {
		return nil, fmt.Errorf(
			"server %q needs one of URL, Command, Scripts, Skills, HTTPTools and Builtin, and no Attached or NotStarted",
			server.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkNameIsFree(server.Name); err != nil {
		return nil, err
	}
	if err := r.addServer(server); err != nil {
		return nil, err
	}
	running := r.gateway.snapshots.Settings().Servers[server.Name]
	if running == nil { // Options.Only names another
		return r.gateway.life.Context().Done(), nil
	}
	return running.Closed(), nil
}

func hasOneSource(server config.Server) bool {
	// HTTP tools and some built-in packs have a URL too.
	remote := server.URL != "" || server.HTTPTools != nil || server.Builtin != ""
	sources := 0
	for _, given := range []bool{remote, server.Command != "", server.HasOwnContent(), server.Skills != ""} {
		if given {
			sources++
		}
	}
	return sources == 1 && server.Attached == nil && server.NotStarted == nil
}

func (r *Registry) waitForServer(ctx context.Context, name string) {
	_ = r.gateway.WaitFor(ctx, Local{Server: name}, "") // it may be denied to all, or gone again
}

// AttachHandler is Attach for an MCP server in this process, such as an SDK's
// streamable HTTP handler. It is served on a loopback port, to the gateway alone.
// server has its name and any settings, and no URL.
func (r *Registry) AttachHandler(ctx context.Context, server config.Server, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("server %q: %w", server.Name, err)
	}
	key := rand.Text()
	private := &http.Server{
		Handler:           onlyWithKey(key, handler),
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(r.gateway.log.Handler(), slog.LevelWarn),
	}
	go func() { _ = private.Serve(listener) }() // it ends when it is closed

	headers := map[string]string{}
	maps.Copy(headers, server.Headers)
	headers[snapshot.AttachmentHeader] = key
	server.Headers = headers
	server.URL = "http://" + listener.Addr().String() + "/"
	server.Proxy = config.NoProxy
	closed, err := r.attach(server)
	if err != nil {
		_ = private.Close()
		return err
	}
	go func() {
		<-closed
		_ = private.Shutdown(r.gateway.life.Context())
		_ = private.Close()
	}()
	r.waitForServer(ctx, server.Name)
	return nil
}

// onlyWithKey keeps the machine's other programs from going round the policy.
func onlyWithKey(key string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get(snapshot.AttachmentHeader)), []byte(key)) != 1 {
			http.Error(w, "this port is for the gateway alone", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
