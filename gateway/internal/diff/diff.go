// Package diff says what a change of the configuration would do, before it is made: who gains and loses which tools,
// which settings differ, and how recorded calls would fare. The command and the dry run of config_update share it.
//
// It decides nothing itself. Each side is compiled as a served configuration is, and asked as the call path asks.
// What it cannot know, such as the tools of a server that is down, it reports and never takes for unchanged.
package diff

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/policy"
)

// Side is one of the two configurations.
type Side struct {
	Config *config.Config
	// Listings has an entry for each of its servers.
	Listings map[string]snapshot.Listed
	// Keys returns all of a tenant's keys that work, stored ones included.
	Keys func(tenant string) []config.Key
}

// Options say how much to compare.
type Options struct {
	// Tenants, unless it is nil, are the only ones of which the report tells anything.
	Tenants []string
	// Calls, unless it is nil, has the calls to replay.
	Calls Calls
}

// Report is the difference between two configurations.
type Report struct {
	// Changed reports that a difference was found.
	Changed bool `json:"changed"`
	// Complete is false if there may be more of a difference than was found. Unread, Doubts and Replay say why.
	Complete bool            `json:"complete"`
	Access   []*AccessChange `json:"access"`
	Settings []config.Change `json:"settings"`
	Unread   []Unread        `json:"unread"`
	// Doubts are about the values that are absent.
	Doubts []string `json:"doubts"`
	Replay *Replay  `json:"replay,omitempty"`
}

// Compare returns the difference from one configuration to another.
func Compare(ctx context.Context, before, after Side, options Options) (*Report, error) {
	c := &comparison{tenants: options.Tenants}
	var err error
	if c.before, err = compile(before, nil); err != nil {
		return nil, err
	}
	if c.after, err = compile(after, c.before); err != nil {
		return nil, err
	}
	changes := config.Changes(before.withKeysUnlike(after), after.withKeysUnlike(before))
	report := &Report{Settings: slices.DeleteFunc(changes, c.hides)}
	if report.Access, report.Unread, err = c.compareAccess(ctx); err != nil {
		return nil, err
	}
	report.Changed = len(report.Settings)+len(report.Access) > 0
	report.Doubts = doubts(before.Config.Absent(), after.Config.Absent(), report.Changed)
	concernsSomeone := func(u Unread) bool { return len(u.Who) > 0 }
	report.Complete = len(report.Doubts) == 0 && !slices.ContainsFunc(report.Unread, concernsSomeone)
	if options.Calls == nil {
		return report, nil
	}
	if report.Replay, err = c.replay(options.Calls); err != nil {
		return nil, err
	}
	report.Complete = report.Complete && len(report.Replay.Open) == 0
	return report, nil
}

// withKeysUnlike returns the configuration with the keys that work, in place of the file's. Those that the other side
// has too are left out, since there can be 200,000.
func (s Side) withKeysUnlike(other Side) *config.Config {
	cfg := new(*s.Config)
	cfg.Tenants = slices.Clone(cfg.Tenants)
	for i, tenant := range cfg.Tenants {
		others := map[string]config.Key{}
		for _, key := range other.Keys(tenant.Name) {
			others[key.Name] = key
		}
		cfg.Tenants[i].Keys = []config.Key{}
		for _, key := range s.Keys(tenant.Name) {
			if !reflect.DeepEqual(key, others[key.Name]) {
				cfg.Tenants[i].Keys = append(cfg.Tenants[i].Keys, key)
			}
		}
	}
	return cfg
}

type comparison struct {
	before, after *side
	// tenants is nil for all.
	tenants []string
}

func (c *comparison) shows(tenant string) bool {
	return c.tenants == nil || slices.Contains(c.tenants, tenant)
}

func (c *comparison) hides(change config.Change) bool {
	return c.tenants != nil && (len(change.Path) < 2 || change.Path[0] != "tenants" || !c.shows(change.Path[1]))
}

// doubts names the absent values that the answer depends on. One that both sides need in the same place is the same
// in both, so it matters only if it decides access, and something else has changed.
func doubts(before, after []config.Absent, changed bool) (found []string) {
	sides := map[string]int{}
	for i, absent := range [][]config.Absent{before, after} {
		for _, a := range absent {
			sides[a.String()] |= 1 << i
		}
	}
	const both = 1 | 2
	for _, a := range slices.Concat(before, after) {
		switch {
		case sides[a.String()] != both:
			found = append(found, fmt.Sprintf("%v is absent, and only one of the files needs it", a))
		case changed && a.DecidesAccess():
			found = append(found, fmt.Sprintf("%v is absent, and has a say in who may use what", a))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// side is a Side, compiled.
type side struct {
	Side
	preview *snapshot.Snapshot
	sources map[string]*catalog.Source
	// nothing is the policy of whoever cannot call at all.
	nothing *policy.Policy
	// credentials has the keys and users of the tenants that have been asked about.
	credentials map[string]map[Holder]*auth.Caller
	labelled    labelled
}

// hasCatalogOf reports whether two sides list the same tools under the same names.
func (s Side) hasCatalogOf(other Side) bool {
	return s.Config.MaxNameLength == other.Config.MaxNameLength && maps.Equal(s.Listings, other.Listings) &&
		reflect.DeepEqual(s.Config.Servers, other.Config.Servers)
}

// previewOf borrows the catalog of the other side if it can, since building one is most of the work.
func previewOf(given Side, other *side) (*snapshot.Snapshot, error) {
	if other == nil || !given.hasCatalogOf(other.Side) {
		return snapshot.Preview(given.Config, given.Listings)
	}
	s, err := snapshot.Preview(given.Config, nil)
	if err != nil {
		return nil, err
	}
	s.Sources, s.Shared = other.preview.Sources, other.preview.Shared
	return s, nil
}

// compile takes the other side, if that has been compiled.
func compile(given Side, other *side) (*side, error) {
	preview, err := previewOf(given, other)
	if err != nil {
		return nil, err
	}
	s := &side{
		Side: given, preview: preview,
		sources:     map[string]*catalog.Source{},
		nothing:     preview.PolicyFor(auth.Local(" ")), // no tenant has a blank name
		labelled:    labelled{},
		credentials: map[string]map[Holder]*auth.Caller{},
	}
	for _, source := range preview.Sources {
		s.sources[source.Config.Name] = source
	}
	return s, nil
}

// credentialsOf returns the callers that a tenant's keys and users stand for. A key that has expired stands for none.
func (s *side) credentialsOf(tenant string) map[Holder]*auth.Caller {
	if s.credentials[tenant] != nil || s.preview.Tenants[tenant] == nil {
		return s.credentials[tenant]
	}
	callers := map[Holder]*auth.Caller{}
	add := func(kind auth.Kind, name string, grant config.Grant) {
		callers[Holder{tenant, string(kind), name}] = &auth.Caller{Tenant: tenant, Kind: kind, Name: name, Grant: grant}
	}
	for _, key := range s.Keys(tenant) {
		if key.Expires.IsZero() || key.Expires.After(time.Now()) {
			add(auth.KindKey, key.Name, key.Grant)
		}
	}
	for _, user := range s.preview.Tenants[tenant].Users {
		add(auth.KindUser, user.Name, user.Grant)
	}
	s.credentials[tenant] = callers
	return callers
}
