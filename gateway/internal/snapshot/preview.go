package snapshot

import (
	"reflect"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

// Listed is what is known of one server's lists.
type Listed struct {
	// Listing is nil if the server has not been read.
	Listing *upstream.Listing
	// Doubt says why the server may have other tools than those. Detail, for an admin of all tenants, has its error.
	Doubt, Detail string
}

// IsWhole reports that a name which is not listed does not exist. A server that has no tools may be the stand-in for
// one that was not started.
func (l Listed) IsWhole() bool {
	return l.Doubt == "" && l.Listing != nil && !l.Listing.Unfinished && len(l.Listing.Items[wire.Tools]) > 0
}

// PerCallerDoubt is the Doubt about a server whose tools can differ from one caller to the next.
const PerCallerDoubt = "it lists its tools for each caller"

// ListsPerCaller reports whether a server shows its tools only to a caller who reaches it as themselves.
func ListsPerCaller(server *config.Server) bool {
	return server.Credentials != nil && server.Credentials.PerCaller() && server.HTTPTools == nil
}

// Listings returns what is known of each server's lists, by its name.
func (s *Snapshot) Listings() map[string]Listed {
	all := map[string]Listed{}
	for i, current := range s.states {
		source := s.Sources[i]
		listed := Listed{Listing: current.Listing}
		switch {
		case current.Err != nil:
			listed.Doubt, listed.Detail = "it is down", source.Redactor.Err(current.Err).Error()
		case ListsPerCaller(&source.Config) || len(current.Own) > 0:
			listed.Doubt = PerCallerDoubt
		case current.Listing == nil:
			listed.Doubt = "it has not answered yet"
		case current.Listing.Failed(wire.Tools):
			listed.Doubt = "its tools/list has failed"
		}
		all[source.Config.Name] = listed
	}
	return all
}

// SameServers returns the names of the servers that list the same under both configurations.
func SameServers(a, b *config.Config) map[string]bool {
	listingSpec := func(server config.Server, cfg *config.Config) any {
		server.Timeout, server.MaxDuration, server.IdleTimeout, server.MaxSessions = 0, 0, 0, 0
		return []any{specOf(server, cfg), server.Pin == config.PinEnforce}
	}
	specs := map[string]any{}
	for _, server := range a.Servers {
		specs[server.Name] = listingSpec(server, a)
	}
	same := map[string]bool{}
	for _, server := range b.Servers {
		same[server.Name] = reflect.DeepEqual(specs[server.Name], listingSpec(server, b))
	}
	return same
}

// Preview returns the policies and the catalog that a configuration would have if its servers listed this.
// It starts nothing, and the snapshot can serve no request.
func Preview(cfg *config.Config, listings map[string]Listed) (*Snapshot, error) {
	policies, err := policy.New(cfg, nil)
	if err != nil {
		return nil, err
	}
	s := newSettings(cfg)
	s.Sources = catalog.NewSources(cfg.Servers, cfg.MaxNameLength)
	s.policies = policies
	var sections []*catalog.Section
	for _, source := range s.Sources {
		if listing := listings[source.Config.Name].Listing; listing != nil {
			sections = append(sections, catalog.NewSection(source, listing))
		}
	}
	return &Snapshot{Settings: s, Shared: catalog.Merge(sections)}, nil
}

// OwnURI returns a server's own URI for one that a client has used, on whichever endpoint.
func (s *Settings) OwnURI(server, used string) string {
	for _, source := range s.Sources {
		if source.Config.Name != server {
			continue
		}
		// An MCP App's URI has the tag after its scheme, and any other at its start.
		for _, scheme := range []string{"ui://", ""} {
			if rest, tagged := strings.CutPrefix(used, source.Tag(scheme)); tagged {
				return scheme + rest
			}
		}
	}
	return used
}
