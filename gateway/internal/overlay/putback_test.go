package overlay

import (
	"strings"
	"testing"
)

func TestMergedExportGivesBackNothingThatWasPutBack(t *testing.T) {
	for _, c := range []struct{ name, file, at, exported, putBack, merged string }{
		{"pattern", tenant("allow: [a]"), "tenants a", `{"allow":["a","b"]}`, `{"allow":["a"]}`, tenant("allow: [a, b]")},
		{"group", tenant("allow: [], groups: {g: [a]}"), "tenants a", `{"allow":[],"groups":{"g":["a"],"h":["*"]}}`,
			`{"allow":[],"groups":{"g":["a"]}}`, tenant("allow: [], groups: {g: [a], h: ['*']}")},
		{"pattern of a group that gains a deny", tenant("allow: [], groups: {g: [a]}"), "tenants a", `{"allow":[],"groups":{"g":["a","b"]}}`,
			`{"allow":[],"groups":{"g":{"allow":["a"],"deny":["x"]}}}`, tenant("allow: [], groups: {g: [a, b]}")},
		{"denied pattern", "deny: [a, b]", "deny", `["a"]`, `["a","b"]`, "deny: [a]"},
		{"rule", tenant("allow: [], rules: [{match: a, action: deny}]"), "tenants a", `{"allow":[]}`,
			`{"allow":[],"rules":[{"match":"a","action":"deny"}]}`, tenant("allow: []")},
		{"quota", tenant("allow: [], daily_quota: 5"), "tenants a", `{"allow":[]}`, `{"allow":[],"daily_quota":5}`, tenant("allow: []")},
		{"read-only", tenant("allow: [], read_only: true"), "tenants a", `{"allow":[],"read_only":false}`,
			`{"allow":[],"read_only":true}`, tenant("allow: [], read_only: false")},
		{"label", "labels: {l: [a, b]}", "labels l", `["a"]`, `["a","b"]`, "labels: {l: [a]}"},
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
	at := tenantPlace("a")
	updates := updatedInTurn(t, mustParse(t, "g.yaml", tenant("allow: []")), at, `{"allow":["a","b"]}`, `{"allow":["a","c"]}`, `{"allow":["a"]}`)
	for _, merged := range []string{"allow: [a, b]", "allow: [a, c]"} {
		file := mustParse(t, "g.yaml", tenant(merged))
		updates = []Update{baseOf(file, nil).endOvertaken(updates[0])}
		if got := baseOf(file, updates).updated(at).JSON(false); string(got) != `{"allow":["a"]}` {
			t.Errorf("under %s: got %s", merged, got)
		}
	}
}
