package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/lifecycle"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/state"
)

// NewScratch starts a gateway that knows the file alone, to list and explain with. It is for the gateway command, and
// is not part of the embedding API.
//
// Its store is an empty one that Close deletes. It has no audit log, history or webhooks, so a gateway that serves the
// same file notices nothing. A server that lacks a secret, or that needs a caller's, is not started and lists nothing.
func NewScratch(file *config.Config, options Options) (*Gateway, error) {
	dir, err := os.MkdirTemp("", "mcp-gateway-")
	if err != nil {
		return nil, err
	}
	blank := config.Default()
	blank.DataDir = dir
	g := &Gateway{log: cmp.Or(options.Logger, slog.Default()), life: lifecycle.New(), scratchDir: dir}
	if g.state, err = state.OpenUnverified(blank, g.log); err != nil {
		_ = os.Remove(dir) // it is empty
		return nil, err
	}
	options.NoReplica = true
	if err = g.startTelemetry(blank, options); err == nil {
		g.wire(scratchConfig(file, dir), options)
		err = g.overlay.Start(g.life.Context())
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	g.life.Go(g.snapshots.Run)
	g.started.Store(true)
	return g, nil
}

func scratchConfig(file *config.Config, dir string) *config.Config {
	cfg := new(*file)
	// Confined processes are kept from the real state as they are when the file is served.
	cfg.DataDir = dir
	cfg.SecretFiles = append(slices.Clone(file.SecretFiles), file.DataDir)
	for _, absent := range file.Absent() {
		switch absent.Path[0] {
		case "redis":
			cfg.Redis = config.Redis{}
		case "history":
			cfg.History.URL = ""
		}
	}
	cfg.Auth = config.Auth{} // or it would fetch its issuers' keys
	cfg.DrainDelay = 0
	cfg.Servers = slices.Clone(file.Servers)
	for i := range cfg.Servers {
		s := &cfg.Servers[i]
		if why := whyNotStarted(file, s); why != "" {
			*s = config.Server{Name: s.Name, Prefix: s.Prefix, Tools: s.Tools, NotStarted: errors.New(why)}
		}
		s.Pin = config.PinOff
	}
	return cfg
}

// whyNotStarted returns "" for a server that a scratch gateway starts.
func whyNotStarted(file *config.Config, server *config.Server) string {
	if needs := file.AbsentFrom(server.Name); needs != "" {
		return fmt.Sprintf("it needs %s, which is absent", needs)
	}
	if snapshot.ListsPerCaller(server) {
		return snapshot.PerCallerDoubt
	}
	return ""
}
