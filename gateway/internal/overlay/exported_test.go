package overlay

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
)

func TestMergedExportGivesBackNothingThatWasPutBack(t *testing.T) {
	for _, c := range []struct{ name, file, at, exported, putBack, merged string }{
		{"pattern", tenant("allow: [a]"), "tenants a", `{"allow":["a","b"]}`, `{"allow":["a"]}`, tenant("allow: [a, b]")},
		{"group", tenant("allow: [], groups: {g: [a]}"), "tenants a", `{"allow":[],"groups":{"g":["a"],"h":["*"]}}`,
			`{"allow":[],"groups":{"g":["a"]}}`, tenant("allow: [], groups: {g: [a], h: ['*']}")},
		{"last group", tenant("allow: [], groups: {g: [a]}"), "tenants a", `{"allow":[]}`, `{"allow":[],"groups":{"g":["a"]}}`, tenant("allow: []")},
		{"rate of another period", tenant("allow: [], rate_limit: 1/s"), "tenants a", `{"allow":[],"rate_limit":"6000/m"}`,
			`{"allow":[],"rate_limit":"1/s"}`, tenant("allow: [], rate_limit: 6000/m")},
		{"denied pattern", "deny: [a, b]", "deny", `["a"]`, `["a","b"]`, "deny: [a]"},
		{"rule", tenant("allow: [], rules: [{match: a, action: deny}]"), "tenants a", `{"allow":[]}`,
			`{"allow":[],"rules":[{"match":"a","action":"deny"}]}`, tenant("allow: []")},
		{"quota", tenant("allow: [], daily_quota: 5"), "tenants a", `{"allow":[]}`, `{"allow":[],"daily_quota":5}`, tenant("allow: []")},
		{"read-only", tenant("allow: [], read_only: true"), "tenants a", `{"allow":[],"read_only":false}`,
			`{"allow":[],"read_only":true}`, tenant("allow: [], read_only: false")},
		{"label", "labels: {l: [a, b]}", "labels l", `["a"]`, `["a","b"]`, "labels: {l: [a]}"},
		{"whole label", "labels: {l: [a]}", "labels l", "null", `["a"]`, "{}"},
		{"server", "{}", "mcpServers a", `{"url":"https://a.test"}`, "null", "mcpServers: {a: {url: 'https://a.test'}}"},
		{"tenant", "tenants: {z: {allow: []}}", "tenants a", `{"allow":["*"]}`, "null", tenant("allow: ['*']")},
	} {
		section, name, _ := strings.Cut(c.at, " ")
		at, first, merged := Place{section, name}, mustParse(t, "g.yaml", c.file), mustParse(t, "g.yaml", c.merged)
		updates := updatedInTurn(t, first, at, c.exported, c.putBack)
		ended := []Update{baseOf(merged, nil).endOvertaken(updates[0])}
		for when, b := range map[string]*base{
			"before the merge": baseOf(first, updates), "on a replica that is behind": baseOf(first, ended),
			"as the merge is read": baseOf(merged, updates), "after the merge": baseOf(merged, ended),
		} {
			shown, _ := b.show(at)
			_, why := b.applicable(b.updates[0])
			if _, _, err := b.decode(); err != nil || string(shown.Value) != c.putBack || (why != nil) != (b.file == merged) {
				t.Errorf("%s, %s: got %s, %q, %v", c.name, when, shown.Value, why, err)
			}
		}
	}
}

func TestValueThatWasPutBackLeavesOtherEditsOfTheFileAlone(t *testing.T) {
	for _, c := range []struct{ file, exported, putBack, edited string }{
		{tenant("allow: [a]"), `{"allow":["a","b"]}`, `{"allow":["a"]}`, tenant("allow: [a, b, c]")},
		{tenant("allow: [a]"), `{"allow":["a","b"]}`, `{"allow":["a"]}`, "tenants: {z: {allow: []}}"},
		{"tenants: {z: {allow: []}}", `{"allow":["*"]}`, "null", tenant("allow: [a]")},
		// Without its only group, the tenant would let every token in.
		{tenant("allow: [a]"), `{"allow":["a"],"groups":{"g":["a"]}}`, `{"allow":["a"]}`, tenant("allow: [a], groups: {g: [a]}")},
	} {
		at, edited := tenantPlace("a"), mustParse(t, "g.yaml", c.edited)
		b := baseOf(edited, updatedInTurn(t, mustParse(t, "g.yaml", c.file), at, c.exported, c.putBack))
		if p, why := b.applicable(b.updates[0]); p != nil || why != nil {
			t.Errorf("%s: got %s, %q", c.edited, b.updated(at).JSON(false), why)
		}
	}
}

func TestSecondExportThatWaitedGivesNothingBack(t *testing.T) {
	for _, latest := range []string{`{"allow":["a"]}`, `{"allow":["a","b"]}`} {
		at, first := tenantPlace("a"), mustParse(t, "g.yaml", tenant("allow: []"))
		updates := updatedInTurn(t, first, at, `{"allow":["a","b"]}`, `{"allow":["a","b","c"]}`)
		updates = updated(t, first, updates, at, latest)
		for _, merged := range []string{"allow: [a, b]", "allow: [a, b, c]"} {
			file := mustParse(t, "g.yaml", tenant(merged))
			updates = []Update{baseOf(file, nil).endOvertaken(updates[0])}
			if got := baseOf(file, updates).updated(at).JSON(false); string(got) != latest {
				t.Errorf("under %s: got %s, want %s", merged, got, latest)
			}
		}
	}
}

func TestValueThatWasNeverExportedIsAPlainEditOfTheFile(t *testing.T) {
	at, first := tenantPlace("a"), mustParse(t, "g.yaml", tenant("allow: [a]"))
	updates := updatedInTurn(t, first, at, `{"allow":["a"],"read_only":true}`)
	updates = updated(t, first, updates, at, `{"allow":["a","b"],"read_only":true,"daily_quota":900}`)
	updates = updated(t, first, updates, at, `{"allow":["a"],"read_only":true,"daily_quota":5}`)
	got := baseOf(mustParse(t, "g.yaml", tenant("allow: [a, b], daily_quota: 900")), updates).updated(at).JSON(true)
	if want := `{"allow":["a","b"],"daily_quota":900,"read_only":true}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUndoMayBringBackAChangeOfAGroupThatTheFileHasLost(t *testing.T) {
	at := tenantPlace("a")
	before := updated(t, mustParse(t, "g.yaml", tenant("allow: [], groups: {g: {allow: [a]}, h: []}")), nil, at,
		`{"allow":[],"groups":{"g":{"allow":["a"],"deny":["b"]},"h":[]}}`)
	file := mustParse(t, "g.yaml", tenant("allow: [], groups: {h: []}"))
	undone := baseOf(file, updatedInTurn(t, file, at, `{"allow":[],"groups":{"g":["c"],"h":[]}}`)).succeeding(before[0])
	if got := baseOf(file, []Update{undone}).updated(at).JSON(false); string(got) != `{"allow":[],"groups":{"h":[]}}` {
		t.Errorf("got %s", got)
	}
}

// randomTenant is a tenant's access as JSON. Each pattern is the name of one tool.
type randomTenant map[string]any

var randomTools = []string{"a", "b", "c"}

func someTools(random *rand.Rand) []string {
	return slices.DeleteFunc(slices.Clone(randomTools), func(string) bool { return random.IntN(2) == 0 })
}

func (old randomTenant) changed(random *rand.Rand) randomTenant {
	next := maps.Clone(old)
	groups := map[string]any{}
	if had, ok := old["groups"].(map[string]any); ok {
		maps.Copy(groups, had)
	}
	for range 1 + random.IntN(2) {
		switch group := fmt.Sprint("g", random.IntN(2)); random.IntN(6) {
		case 0:
			next["allow"] = someTools(random)
		case 1:
			next["deny"] = someTools(random)
		case 2:
			groups[group] = someTools(random)
		case 3:
			groups[group] = map[string]any{"allow": someTools(random), "deny": someTools(random)}
		default:
			delete(groups, group)
		}
	}
	next["groups"] = groups
	if len(groups) == 0 {
		delete(next, "groups")
	}
	return next
}

func (old randomTenant) file(t *testing.T) *config.Config {
	return mustParse(t, "g.yaml", `{"tenants":{"a":`+string(marshal(old))+`}}`)
}

// usable returns each tool that a token may use, with its group.
func usable(t *testing.T, b *base) (all []string) {
	cfg, _, err := b.decode()
	if err != nil {
		t.Fatal(err)
	}
	a := cfg.Tenants[0]
	for _, tool := range randomTools {
		allows := func(allow, deny []string) bool { return slices.Contains(allow, tool) && !slices.Contains(deny, tool) }
		for _, group := range []string{"g0", "g1", "no group"} {
			if allows(a.Allow, a.Deny) && (len(a.Groups) == 0 || allows(a.Groups[group].Allow, a.Groups[group].Deny)) {
				all = append(all, tool+" in "+group)
			}
		}
	}
	return all
}

func TestMergedExportAllowsNothingThatAdminsNoLongerDo(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		at, inFile := tenantPlace("a"), randomTenant{"allow": randomTools}.changed(random).changed(random)
		first, exported := inFile.file(t), inFile.changed(random)
		updates := updatedInTurn(t, first, at, string(marshal(exported)))
		merged := mustParse(t, "g.yaml", `{"tenants":{"a":`+string(baseOf(first, updates).updated(at).JSON(true))+`}}`)
		story, latest := []randomTenant{inFile, exported}, exported
		for range 1 + random.IntN(3) {
			latest = []randomTenant{inFile, latest.changed(random), latest.changed(random)}[random.IntN(3)]
			if random.IntN(5) == 0 {
				story = append(story, nil)
				updates = updated(t, first, updates, at, "null")
			}
			story = append(story, latest)
			updates = updated(t, first, updates, at, string(marshal(latest)))
		}
		meant := usable(t, baseOf(first, updates))
		for _, u := range []Update{updates[0], baseOf(merged, nil).endOvertaken(updates[0])} {
			for _, use := range usable(t, baseOf(merged, []Update{u})) {
				if !slices.Contains(meant, use) {
					t.Fatalf("seed %d gives back %s after the file, the export and the changes %s", seed, use, marshal(story))
				}
			}
		}
	}
}
