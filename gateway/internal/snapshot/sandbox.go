package snapshot

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/telemetry"
	"github.com/mcpgateway/mcp-gateway/upstream/process/egress"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
	"github.com/mcpgateway/mcp-gateway/upstream/process/grants"
	"github.com/mcpgateway/mcp-gateway/upstream/process/sandbox"
)

// newLauncher returns nil for a server that is not a command.
func (m *Manager) newLauncher(server config.Server, cfg *config.Config, log *slog.Logger) *sandbox.Launcher {
	if server.Command == "" {
		return nil
	}
	host := sandbox.Host{
		Log:        log,
		DataDir:    func() (string, error) { return store.Dir(cfg.DataDir, cfg.Path) },
		Protected:  func() grants.Request { return m.latest.Load().protected() },
		Watch:      &m.secretsWatch,
		OnRefusal:  m.refusalAuditor(server.Name),
		MayConnect: egress.Avoid(m.ownServices, egress.NamedBy(&server)),
	}
	if cfg.Redis.URL != "" {
		host.CheckCallerDirs = func(ctx context.Context) error {
			dataDir, err := host.DataDir()
			if err != nil {
				return err
			}
			return m.options.State.CheckShared(ctx, folders.Callers(dataDir))
		}
	}
	return sandbox.NewLauncher(server, cfg.SandboxOf(&server), host)
}

// ReaderOf returns the name of a confined server, or of a pack that serves tenants, that could read a new file in
// a folder. It returns "" if there is none.
func ReaderOf(cfg *config.Config, folder string) string {
	host := sandbox.Host{Log: slog.New(slog.DiscardHandler), Protected: guard(cfg).protected}
	for _, server := range cfg.Servers {
		holdsFolder := func(allowed string) bool { return grants.Within(grants.Real(folder), grants.Real(allowed)) }
		if len(cfg.Tenants) > 0 && slices.ContainsFunc(server.Pack.AllowedPaths, holdsFolder) {
			return server.Name
		}
		if sandbox.NewLauncher(server, cfg.SandboxOf(&server), host).MayRead(folder) {
			return server.Name
		}
	}
	return ""
}

// A process that retries for ever must not fill the audit log. The next line counts what was left out.
const (
	refusalsPerSecond = 1
	refusalBurst      = 100
)

func (m *Manager) refusalAuditor(server string) func(sandbox.Owner, string) {
	limiter := rate.NewLimiter(rate.Every(time.Second/refusalsPerSecond), refusalBurst)
	var leftOut atomic.Int64
	return func(owner sandbox.Owner, address string) {
		if !limiter.Allow() {
			leftOut.Add(1)
			return
		}
		record := telemetry.Record{
			Action: "network.refused", Method: "CONNECT", Outcome: telemetry.Denied, Server: server, Name: address,
		}
		if caller, ok := owner.Identity.(*auth.Caller); ok {
			record.Tenant = caller.Tenant
			// A tenant's process serves others than the one for whom it was started.
			if owner.Level != config.IsolateTenant {
				record.Caller, record.CallerKind, record.Issuer = caller.Name, string(caller.Kind), caller.Issuer
			}
		}
		if more := leftOut.Swap(0); more > 0 {
			record.Message = fmt.Sprintf("%d earlier refusals came too fast to be written", more)
		}
		m.options.Telemetry.Audit(record)
	}
}

// SandboxStatus says how a server is confined. It returns nil for one that is not a command.
func (s *Settings) SandboxStatus(server string) *sandbox.Status {
	running := s.Servers[server]
	if running == nil || running.current.Load().launcher == nil {
		return nil
	}
	status := running.current.Load().launcher.Status()
	// A hint quotes what the server has said.
	source := s.Sources[slices.IndexFunc(s.Sources, func(source *catalog.Source) bool { return source.Config.Name == server })]
	for i, hint := range status.Refused {
		status.Refused[i] = source.Redactor.MaskSecrets(hint)
	}
	return &status
}
