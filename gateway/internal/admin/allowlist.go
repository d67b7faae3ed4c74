package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/glob"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/telemetry"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

// maxAllowList is how many names an allow list can have. Only reads of ever new URIs lead to more.
const maxAllowList = 100_000

// allowList covers what a tenant or key has used. Its texts are as a file must have them.
type allowList struct {
	Allow []string `json:"allow"`
	// Rule is set if a name has a "*", which a pattern cannot spell. It denies what else that would allow.
	Rule *exactnessRule `json:"rule,omitempty"`
	// LeftOut are the names that no pattern allows by themselves.
	LeftOut []string `json:"left_out,omitempty"`
	history.Span
}

type exactnessRule struct {
	Match  []string      `json:"match"`
	When   string        `json:"when"`
	Action config.Action `json:"action"`
}

func (a *Admin) allowList(ctx context.Context, by operator, q usageQuery) (*allowList, error) {
	if q.By != "" || q.CSV {
		return nil, wire.Errorf(wire.CodeInvalidParams, `an allow list counts nothing; leave "by" and "csv" out`)
	}
	if _, err := a.caller(by, asCaller{Tenant: q.Tenant, Key: q.Key}); err != nil {
		return nil, err
	}
	h, err := a.openHistory(q.timeSpan)
	if err != nil {
		return nil, err
	}
	// The lines are read, and not the counts of usage, which have refusals in them and no prompts or resources.
	used := usedNames{settings: a.Snapshots.Settings(), ofKey: q.Key != "", targets: map[string]policy.Target{}}
	selection := history.Selection{Since: h.since, Until: h.until, Tenant: q.Tenant, Caller: q.Key}
	span, err := h.Scan(ctx, selection, used.note)
	if err != nil {
		return nil, historyError(err)
	}
	if len(used.targets) > maxAllowList {
		return nil, wire.Errorf(wire.CodeInvalidParams, `over %d names were used; give a later "since"`, maxAllowList)
	}
	list := used.asAllowList(q.Key)
	list.Span = span
	return list, nil
}

// usedNames collects what has been let through to a server that is still configured.
type usedNames struct {
	settings *snapshot.Settings
	ofKey    bool
	// targets are by server__name.
	targets map[string]policy.Target
}

func (u *usedNames) note(tool, line []byte) {
	if _, known := u.targets[string(tool)]; known || len(u.targets) > maxAllowList {
		return
	}
	record := wire.Raw(line)
	field := func(name string) string { return record.Get(name).Text() }
	server, name := field("server"), field("original_name")
	// A URI that is not listed may be made up, so it counts only if its server has answered for it.
	if name == "" && field("outcome") == telemetry.OK.String() {
		name = u.settings.OwnURI(server, field("name"))
	}
	kind := auth.Kind(field("caller_kind"))
	isNamesake := u.ofKey && kind != auth.KindKey && kind != auth.KindUser
	if name == "" || field("action") != "" || isNamesake || !telemetry.OutcomeRan(field("outcome")) {
		return
	}
	if u.settings.Servers[server] != nil {
		isURI := field("method") != wire.CallTool && strings.Contains(name, ":")
		isTemplate := isURI && field("method") == wire.Complete
		target := policy.Target{Server: server, Name: name, IsURI: isURI && !isTemplate}
		u.targets[server+policy.Separator+name] = target
	}
}

func (u *usedNames) asAllowList(key string) *allowList {
	// Policy itself is asked whether each pattern allows its name, as it would not for a URI with "..".
	engine, _ := policy.New(&config.Config{Servers: u.settings.Config.Servers}, nil) // only a rule can be at fault
	list := new(allowList)
	var names, starred []string
	for _, name := range slices.Sorted(maps.Keys(u.targets)) {
		alone := engine.For(policy.Subject{Grant: config.Grant{Allow: []string{name}}})
		if name != strings.TrimSpace(name) || !alone.Allows(u.targets[name]) {
			list.LeftOut = append(list.LeftOut, name)
			continue
		}
		names = append(names, name)
		list.Allow = append(list.Allow, config.Literal(name))
		if strings.Contains(name, "*") {
			starred = append(starred, name)
		}
	}
	if len(starred) > 0 {
		list.Rule = newExactnessRule(starred, names, key)
	}
	return list
}

// newExactnessRule denies all that the starred patterns match, but for the names that were used.
func newExactnessRule(starred, names []string, key string) *exactnessRule {
	rule := &exactnessRule{Action: config.Deny}
	for _, pattern := range starred {
		rule.Match = append(rule.Match, config.Literal(pattern))
	}
	var kept []string
	for _, name := range names {
		if slices.ContainsFunc(starred, func(pattern string) bool { return glob.Match(pattern, name) }) {
			kept = append(kept, strconv.QuoteToASCII(name))
		}
	}
	rule.When = fmt.Sprintf(`!(tool.server + "__" + tool.name in [%s])`, strings.Join(kept, ", "))
	if key != "" {
		rule.When = fmt.Sprintf("caller.name == %s && %s", strconv.QuoteToASCII(key), rule.When)
	}
	rule.When = config.Literal(rule.When)
	return rule
}
