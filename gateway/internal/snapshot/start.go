package snapshot

import (
	"log/slog"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/upstream"
	"github.com/mcpgateway/mcp-gateway/upstream/builtin"
	"github.com/mcpgateway/mcp-gateway/upstream/builtin/manual"
	"github.com/mcpgateway/mcp-gateway/upstream/openapi"
	"github.com/mcpgateway/mcp-gateway/upstream/scripts"
	"github.com/mcpgateway/mcp-gateway/upstream/skills"
)

// commonOptions are those that a probe shares with a server that is served.
func (m *Manager) commonOptions(source *catalog.Source, cfg *config.Config) upstream.Options {
	return upstream.Options{
		Name:       m.options.Name,
		Version:    m.options.Version,
		MaxResult:  min(cfg.MaxResult, m.options.Budget.Size()),
		Budget:     m.options.Budget,
		Memory:     m.processMemory,
		Holdings:   &m.holdings,
		MaskTokens: source.Redactor.MaskTokens,
	}
}

func (m *Manager) upstreamOptions(source *catalog.Source, cfg *config.Config) upstream.Options {
	recent := m.serverLog(source.Config.Name)
	options := m.commonOptions(source, cfg)
	options.Logger = source.Redactor.Logger(slog.New(errorKeeper{m.log.Handler(), recent}))
	options.OnStderr = func(line string) { recent.addStderr(source.Redactor.MaskSecrets(line)) }
	options.OnChange = m.NoteChange
	return options
}

// startUpstream starts a server of any kind. It does not wait for it.
func (m *Manager) startUpstream(cfg config.Server, options upstream.Options) (upstream.Upstream, error) {
	switch {
	case cfg.NotStarted != nil:
		down := upstream.NewLocal(cfg, options, upstream.About{})
		down.Fail(cfg.NotStarted)
		return down, nil
	case cfg.Attached != nil:
		return cfg.Attached.(*upstream.Local).Fork(cfg, options), nil
	case cfg.HasOwnContent():
		return scripts.Start(cfg, options, m.options.RunScript), nil
	case cfg.Skills != "":
		return skills.Start(cfg, options), nil
	case cfg.HTTPTools != nil && cfg.Credentials == nil:
		return openapi.Start(cfg, options)
	case cfg.Builtin == config.BuiltinDocs:
		local := upstream.NewLocal(cfg, options, upstream.About{})
		return local, local.Replace(manual.Tools()...)
	case cfg.Builtin != "":
		return builtin.Start(cfg, options)
	case cfg.Credentials != nil:
		return m.startWithCredentials(cfg, options)
	}
	return upstream.Start(cfg, options)
}
