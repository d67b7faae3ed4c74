package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/auth/login"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/edge"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/hooks"
	"github.com/mcpgateway/mcp-gateway/internal/search"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/upstream/openapi"
	"github.com/mcpgateway/mcp-gateway/upstream/scripts"
	"github.com/mcpgateway/mcp-gateway/upstream/skills"
)

// Settings is all that is compiled from one configuration. A reload compiles new Settings and swaps them in whole.
type Settings struct {
	Config *config.Config
	Edge   *edge.Edge
	Auth   *auth.Authenticator
	Hooks  *hooks.Set
	// Login is nil without auth.login.
	Login *login.Server
	// Sources are the servers with their parts of the name space, in the order of their names.
	Sources []*catalog.Source
	// These are by name.
	Servers map[string]*Server
	Tenants map[string]*config.Tenant
	Agents  map[string]*config.Agent

	policies     *policy.Engine
	ledger       *login.Ledger // made when first needed, and kept through reloads
	corpus       *search.Corpus
	adminCatalog func() *catalog.Catalog
	runners      sync.Map // a tenant's name to its *codemode.Runner
	sharedHomes  sync.Map // a tenant's name to the result of sharedHomeKey
}

// ErrTooLarge returns the refusal of a message that is over max_body.
func (s *Settings) ErrTooLarge() error {
	return wire.Errorf(wire.CodeTooLarge, "the message is too large: over %d bytes (max_body)", s.Config.MaxBody)
}

// Check compiles what Manager.Apply does, and starts nothing. It leaves out the faults that stop only one server.
func Check(cfg *config.Config) error {
	_, badRules := policy.New(cfg, nil)
	_, badCertificate := edge.New(cfg)
	_, badHooks := hooks.Compile(cfg, hooks.Options{})
	return errors.Join(badRules, badHooks, badCertificate, login.Check(cfg), auth.Check(cfg), checkAllowedPaths(cfg))
}

// CheckServers finds the faults that stop one server, such as an error in a script or an OpenAPI document.
func CheckServers(cfg *config.Config) error {
	var faults []error
	for _, server := range cfg.Servers {
		if server.HasOwnContent() {
			faults = append(faults, scripts.Check(context.Background(), server))
		}
		if server.Skills != "" {
			faults = append(faults, skills.Check(server.Skills))
		}
	}
	return errors.Join(append(faults, openapi.Check(cfg))...)
}

// newSettings returns settings that have only cfg, and its tenants and agents by name.
func newSettings(cfg *config.Config) *Settings {
	s := &Settings{Config: cfg, Tenants: map[string]*config.Tenant{}, Agents: map[string]*config.Agent{}}
	for i, tenant := range cfg.Tenants {
		s.Tenants[tenant.Name] = &cfg.Tenants[i]
	}
	for i, agent := range cfg.Agents {
		s.Agents[agent.Name] = &cfg.Agents[i]
	}
	return s
}

// compile makes the settings of cfg. It takes over from old what must outlive a reload, such as rate limits.
func (m *Manager) compile(cfg *config.Config, old *Settings) (*Settings, error) {
	s := newSettings(cfg)
	s.Servers = map[string]*Server{}
	s.ledger = old.ledger
	s.corpus = cmp.Or(old.corpus, new(search.Corpus))
	s.adminCatalog = m.adminCatalog
	err := checkAllowedPaths(cfg)
	if err != nil {
		return nil, err
	}
	if s.Sources, err = sourcesOf(cfg, m.options.Only); err != nil {
		return nil, err
	}
	if s.policies, err = m.compilePolicies(cfg, old); err != nil {
		return nil, err
	}
	if s.Hooks, err = hooks.Compile(cfg, hooks.Options{Log: m.log, Sign: m.signForHook}); err != nil {
		return nil, err
	}
	if s.Edge, err = edge.New(cfg); err != nil {
		return nil, err
	}
	if err := m.compileLogin(s); err != nil {
		return nil, fmt.Errorf("auth.login: %w", err)
	}
	if err := m.compileAuth(s, old); err != nil {
		return nil, err
	}
	return s, nil
}

// sourcesOf returns all of cfg's servers or, if only is set, that one.
func sourcesOf(cfg *config.Config, only string) ([]*catalog.Source, error) {
	// The name space is shared among all servers even then, since a rule may depend on the result.
	sources := catalog.NewSources(cfg.Servers, cfg.MaxNameLength)
	if only == "" {
		return sources, nil
	}
	var names []string
	for _, source := range sources {
		if source.Config.Name == only {
			return []*catalog.Source{source}, nil
		}
		names = append(names, source.Config.Name)
	}
	return nil, fmt.Errorf("unknown server %q; the configuration has: %s", only, listNames(slices.Values(names)))
}

func (m *Manager) compilePolicies(cfg *config.Config, old *Settings) (*policy.Engine, error) {
	if old.policies == nil {
		return policy.New(cfg, m.options.State.Limiter)
	}
	return old.policies.Reload(cfg)
}

func (m *Manager) compileLogin(s *Settings) error {
	if s.Config.Auth.Login == nil {
		return nil
	}
	sealer, err := m.options.State.Sealer()
	if err != nil {
		return err
	}
	if s.ledger == nil {
		s.ledger = login.NewLedger(m.life.Context(), m.options.State.Store, m.options.State.Limiter)
	}
	s.Login, err = login.New(s.Config, login.Options{
		Ledger: s.ledger, Sealer: sealer, Log: m.log, Audit: m.options.Telemetry.Audit, ClientAddr: s.Edge.ClientAddr,
	})
	return err
}

func (m *Manager) compileAuth(s, old *Settings) error {
	options := auth.Options{
		Previous: old.Auth, Stored: m.options.StoredKeys, Validator: m.options.KeyValidator, Seen: m.options.Seen, Log: m.log,
	}
	if s.Login != nil {
		options.Logins = s.Login
	}
	if s.Config.PublicURL != "" {
		options.Base = s.Edge.Base(new(http.Request)) // with a public_url, the base does not depend on the request
	}
	var err error
	if s.Auth, err = auth.Build(s.Config, options); err != nil {
		return err
	}
	if s.Login != nil {
		s.Login.Auth = s.Auth
	}
	return nil
}
