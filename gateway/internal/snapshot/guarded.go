package snapshot

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
	"github.com/mcpgateway/mcp-gateway/upstream/process"
	"github.com/mcpgateway/mcp-gateway/upstream/process/egress"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
	"github.com/mcpgateway/mcp-gateway/upstream/process/grants"
)

// What a configuration keeps from confined processes and from packs: the gateway's own files and services.

// secretFiles returns those of the gateway's files that no confined process may read.
func secretFiles(cfg *config.Config) []string {
	files := slices.Concat(cfg.SecretFiles, []string{cfg.Path, cfg.TLS.KeyFile, cfg.Audit.File})
	dataDir, _ := store.Dir(cfg.DataDir, cfg.Path) // without one, no confined process starts
	if absolute, err := filepath.Abs(dataDir); err == nil && dataDir != "" {
		files = append(files, absolute, folders.Callers(absolute))
	}
	// Other configs have their state here, and this one a note of where its own is.
	if root, err := store.StateRoot(); err == nil {
		files = append(files, root)
	}
	return slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) })
}

// guarded is a configuration with what it keeps from processes. That is worked out once, when a process needs it.
type guarded struct {
	config    *config.Config
	secrets   func() []string
	protected func() grants.Request
	servers   func() []string
	// postgres has the addresses of this configuration and of earlier ones, whose databases still hold history.
	postgres []string
}

func guard(cfg *config.Config) *guarded {
	return &guarded{
		config:    cfg,
		secrets:   sync.OnceValue(func() []string { return secretFiles(cfg) }),
		protected: sync.OnceValue(func() grants.Request { return protectedFiles(cfg) }),
		servers:   sync.OnceValue(func() []string { return serverAddresses(cfg) }),
	}
}

// protect keeps a configuration's secrets from the processes that start from now on, and from those that run.
func (m *Manager) protect(cfg *config.Config) {
	next := guard(cfg)
	if before := m.latest.Load(); before != nil {
		next.postgres = before.postgres
	}
	if cfg.History.URL != "" {
		all := slices.Concat(next.postgres, history.Addresses(cfg.History.URL))
		slices.Sort(all)
		next.postgres = slices.Compact(all)
	}
	m.latest.Store(next)
	m.secretsWatch.Check()
}

// CheckFiles fails if a confined process may have written a file that a configuration has just been read from.
func (m *Manager) CheckFiles(cfg *config.Config) error { return m.secretsWatch.CheckConfig(cfg.Files) }

// trustedFiles returns those whose writer could change what the gateway does, or what it runs.
func trustedFiles(cfg *config.Config) []string {
	files := slices.Clone(cfg.Files)
	for _, server := range cfg.Servers {
		if server.Scripts != "" {
			files = append(files, server.Scripts)
		}
		// One server must not change another's program, which may even run unconfined.
		if dir, err := filepath.Abs(server.Dir); err == nil && server.Command != "" {
			command := &process.Command{Program: server.Command, Args: server.Args, Env: server.Env, Dir: dir}
			files = append(files, grants.ProgramOf(command)...)
		}
	}
	return files
}

// checkAllowedPaths refuses a pack's folder through which a tenant would get what no confined process does.
func checkAllowedPaths(cfg *config.Config) error {
	if len(cfg.Tenants) == 0 {
		return nil
	}
	for _, server := range cfg.Servers {
		if len(server.Pack.AllowedPaths) == 0 {
			continue
		}
		request := grants.Request{Read: server.Pack.AllowedPaths, Hidden: secretFiles(cfg)}
		if !server.Pack.ReadOnly {
			request.ReadOnly = trustedFiles(cfg)
			if self, err := os.Executable(); err == nil {
				request.ReadOnly = append(request.ReadOnly, self)
			}
		}
		dataDir, _ := store.Dir(cfg.DataDir, cfg.Path) // without one, no backup has been noted
		noted, err := folders.OfBackups(dataDir)
		if err != nil {
			return fmt.Errorf("finding the gateway's backups, to keep them from mcpServers.%s: %w", server.Name, err)
		}
		request.HideBackups(noted)
		if asked, own, found := request.Overlap(); found {
			return fmt.Errorf("mcpServers.%s.allowed_paths: %s would give tenants %s, which the gateway relies on; "+
				"allow folders that lie apart from it", server.Name, asked, own)
		}
	}
	return nil
}

func protectedFiles(cfg *config.Config) grants.Request {
	protected := grants.Request{Hidden: secretFiles(cfg), ReadOnly: trustedFiles(cfg)}
	for _, server := range cfg.Servers {
		if server.Skills != "" {
			protected.ReadOnly = append(protected.ReadOnly, server.Skills)
		}
		for _, resource := range server.Resources {
			if resource.File != "" {
				protected.ReadOnly = append(protected.ReadOnly, resource.File)
			}
		}
		if confined := cfg.SandboxOf(&server); confined != nil {
			protected.Untrusted = append(protected.Untrusted, confined.Write...)
			protected.AddUntrusted(slices.Concat(server.Args, server.Roots, []string{server.Dir}), server.Dir)
		}
	}
	// Each process gets a copy, which shares nothing that it may add to.
	return grants.Request{
		Hidden: slices.Clip(protected.Hidden), ReadOnly: slices.Clip(protected.ReadOnly),
		Untrusted: slices.Clip(protected.Untrusted),
	}
}

// The ports that a store has unless it is told otherwise, as it seldom is behind a Service or a pooler.
var (
	redisPorts    = []string{"6379", "16379", "26379"} // with those of a Cluster's bus and of Sentinel
	postgresPorts = []string{"5432"}
)

// ownServices returns what no confined process may connect to.
func (m *Manager) ownServices() (own egress.Services) {
	latest := m.latest.Load()
	if redis := m.options.State.Redis; redis != nil {
		own.AddStore(redis.Addresses(), redisPorts...)
	} else if u, err := url.Parse(latest.config.Redis.URL); err == nil && u.Host != "" {
		// A command such as "diff" starts servers, and leaves Redis alone.
		first := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), redisPorts[0]))
		own.AddStore(append(u.Query()["addr"], first), redisPorts...)
	}
	if len(latest.postgres) > 0 {
		own.AddStore(latest.postgres, postgresPorts...)
	}
	if len(latest.config.Tenants) == 0 {
		own.Addresses = append(own.Addresses, latest.config.Listen) // it asks for no key
	}
	own.Servers = latest.servers()
	return own
}

// serverAddresses returns where the MCP servers are that have a URL.
func serverAddresses(cfg *config.Config) (addresses []string) {
	for _, server := range cfg.Servers {
		u, err := url.Parse(server.URL)
		if err == nil && IsRemote(&server) && server.HTTPTools == nil {
			addresses = append(addresses, httpclient.Address(u))
		}
	}
	return addresses
}
