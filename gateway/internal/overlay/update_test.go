package overlay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
)

// hush is in every secret of these tests, and in nothing else.
const hush = "hush"

func lookupEnv(name string) (string, bool) {
	text, ok := map[string]string{
		"SECRET": "hush-secret-0123456789", "TOKEN": "hush-token", "KEY": "hush-key-0123456789", "MCP_INPUT_API_KEY": "hush-answer",
	}[name]
	return text, ok
}

func mustParse(t testing.TB, name, text string) *config.Config {
	t.Helper()
	cfg, _, err := config.Parse(name, []byte(text), config.Options{LookupEnv: lookupEnv})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func mustLoad(t *testing.T, path string) *config.Config {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return mustParse(t, path, string(text))
}

func baseOf(file *config.Config, updates []Update) *base {
	return newBase(file, updates, keyring.New().Callers().Under(file, new(*file), nil, nil))
}

// propose returns the update that gives a place in a file a value.
func propose(file *config.Config, at Place, value []byte) (Update, error) {
	p, err := baseOf(file, nil).propose(at, value)
	return p.update, err
}

// tenant returns a file in which tenant "a" has some members.
func tenant(members string) string { return "tenants: {z: {allow: []}, a: {" + members + "}}" }

// samples are the config package's: two files that use every key, and those of MCP clients.
func samples() []string {
	const dir = "../../../config/testdata"
	var paths []string
	for _, name := range []string{
		"gateway.yaml", "control.yaml", "claude_desktop_config.json", ".claude.json",
		"project/.cursor/mcp.json", "project/.mcp.json", "project/.vscode/mcp.json",
	} {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func TestEverySampleIsShownWithoutSecretsAndWritesBackUnchanged(t *testing.T) {
	for _, path := range samples() {
		cfg := mustLoad(t, path)
		for _, s := range Sections() {
			for _, name := range append([]string{""}, baseOf(cfg, nil).names(s.Name)...) {
				if name != "" && !s.Named {
					continue
				}
				shown, err := baseOf(cfg, nil).show(Place{s.Name, name})
				if err != nil || strings.Contains(string(shown.Value), hush) {
					t.Errorf("%s: %s %s is shown as %s, %v", path, s.Name, name, shown.Value, err)
				}
				if !s.Writable || s.Named == (name == "") || shown.Source == "default" {
					continue
				}
				if u, err := propose(cfg, Place{s.Name, name}, shown.Value); err != nil || u.Patch != nil {
					t.Errorf("%s: writing back %s gives %+v, %v", path, shown.Value, u.Patch, err)
				}
			}
		}
	}
}

func TestLaterEditOfTheFileAppliesOrIsReported(t *testing.T) {
	const hash = `$2a$04$aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa`
	for _, c := range []struct {
		name, before, at, value, after, want string
		reported                             bool
	}{
		{"deny", "deny: [a]", "deny", `["a","z","b"]`, "deny: [a, c]", `["a","c","z","b"]`, false},
		{"first deny", "{}", "deny", `["b"]`, "deny: [c]", `["c","b"]`, false},
		{"removed deny", "deny: [a, a]", "deny", `null`, "deny: [a, a, c]", `["c"]`, false},
		{"rules", tenant("allow: []"), "tenants a", `{"allow":[],"rules":[{"match":"b","action":"deny"}]}`, tenant("allow: [], rules: [{match: c, action: approve}]"),
			`{"allow":[],"rules":[{"match":"c","action":"approve"},{"match":"b","action":"deny"}]}`, false},
		{"allow", tenant("allow: [a, b]"), "tenants a", `{"allow":["*"],"read_only":true}`, tenant("allow: [a]"), `{"allow":["a"],"read_only":true}`, true},
		{"narrowed", tenant("allow: [a, b]"), "tenants a", `{"allow":["a","z"]}`, tenant("allow: [a, b, c]"), `{"allow":["a","c"]}`, true},
		{"narrower pattern", tenant("allow: ['a*']"), "tenants a", `{"allow":["ab*"]}`, tenant("allow: ['a*', c]"), `{"allow":["c","ab*"]}`, true},
		{"narrowed in both", tenant("allow: ['a*']"), "tenants a", `{"allow":["ab*"]}`, tenant("allow: [c]"), `{"allow":["c"]}`, true},
		{"narrowed agent", "agents: {a: {tools: [a, b]}}", "agents a", `{"tools":["a"]}`, "agents: {a: {tools: [b, c]}}", `{"tools":["c"]}`, true},
		{"narrowed group", tenant("allow: [], groups: {g: [a, b]}"), "tenants a", `{"allow":[],"groups":{"g":["a"]}}`,
			tenant("allow: [], groups: {g: {allow: [a, b], read_only: true}}"), `{"allow":[],"groups":{"g":{"allow":["a"],"read_only":true}}}`, true},
		{"group that gains a deny", tenant("allow: [], groups: {g: ['a*']}"), "tenants a", `{"allow":[],"groups":{"g":{"allow":["a*"],"deny":["ab"]}}}`,
			tenant("allow: [], groups: {g: ['a*', c]}"), `{"allow":[],"groups":{"g":{"allow":["a*","c"],"deny":["ab"]}}}`, false},
		{"wider label", "labels: {l: a}", "labels l", `["a","b"]`, "labels: {l: [a, c]}", `["a","c","b"]`, true},
		{"copied", "max_body: 1MiB", "max_body", `"2MiB"`, "max_body: 2MiB", `"2MiB"`, false},
		{"new tenant", "tenants: {z: {allow: []}}", "tenants a", `{"allow":["*"]}`, tenant("allow: [a]"), `{"allow":["a"]}`, true},
		{"lost tenant", tenant("allow: []"), "tenants a", `{"allow":["*"]}`, "tenants: {z: {allow: []}}", `null`, true},
		{"removed tenant", tenant("allow: []"), "tenants a", `null`, tenant("allow: [a]"), `null`, true},
		{"removed agent", "agents: {a: {tools: []}}", "agents a", `null`, "agents: {a: {tools: [b]}}", `null`, true},
		{"removed server", "mcpServers: {a: 'https://a.test/1'}", "mcpServers a", `null`, "mcpServers: {a: 'https://a.test/2'}", `null`, true},
		{"removed group", tenant("allow: [], groups: {g: [a], h: [a]}"), "tenants a", `{"allow":[],"groups":{"g":["a"]}}`,
			tenant("allow: [], groups: {g: [a], h: [a, b]}"), `{"allow":[],"groups":{"g":["a"]}}`, true},
		{"removed group that becomes the last", tenant("allow: [], groups: {g: [a], h: [a]}"), "tenants a", `{"allow":[],"groups":{"g":["a"]}}`,
			tenant("allow: [], groups: {h: [a]}"), `{"allow":[],"groups":{"h":[]}}`, false},
		{"first group", tenant("allow: []"), "tenants a", `{"allow":[],"groups":{"g":["a"]}}`,
			tenant("allow: [], groups: {h: [b]}"), `{"allow":[],"groups":{"h":["b"],"g":["a"]}}`, false},
		{"last scope", tenant("allow: [], scopes: {g: [a]}"), "tenants a", `{"allow":[]}`,
			tenant("allow: [], scopes: {g: [a], h: [b]}"), `{"allow":[],"scopes":{"h":["b"]}}`, false},
		{"group beside one that the file drops", tenant("allow: [], groups: {h: [b]}"), "tenants a", `{"allow":[],"groups":{"h":["b"],"g":["a"]}}`,
			tenant("allow: []"), `{"allow":[],"groups":{"g":["a"]}}`, false},
		{"first header", "mcpServers: {a: 'https://a.test'}", "mcpServers a", `{"url":"https://a.test","headers":{"G":"1"}}`,
			"mcpServers: {a: {url: 'https://a.test', headers: {H: '2'}}}", `{"url":"https://a.test","headers":{"H":"********","G":"********"}}`, false},
		{"removed user", tenant("allow: [], users: [{name: u, password_hash: " + hash + "}]"), "tenants a", `{"allow":[]}`,
			tenant("allow: [], users: [{name: u, read_only: true, password_hash: " + hash + "}]"), `{"allow":[],"users":[]}`, false},
	} {
		section, name, _ := strings.Cut(c.at, " ")
		before := baseOf(mustParse(t, "g.yaml", c.before), nil)
		p, err := before.propose(Place{section, name}, []byte(c.value))
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		later := newBase(mustParse(t, "g.yaml", c.after), []Update{p.update}, before.keys.With(p.keys.Records))
		shown, _ := later.show(Place{section, name})
		_, why := later.applicable(p.update)
		if _, _, err := later.decode(); err != nil || string(shown.Value) != c.want || (len(why) > 0) != c.reported {
			t.Errorf("%s: got %s, %q, %v; want %s", c.name, shown.Value, why, err, c.want)
		}
	}
}

func TestRestrictionAfterAnExportOutlivesItsCommitAndLaterEdits(t *testing.T) {
	for _, c := range []struct{ name, file, at, exported, changed, committed, edited, want string }{
		{"added tenant", "tenants: {z: {allow: []}}", "tenants a", `{"allow":["a*"]}`, `{"allow":["a*"],"deny":["ab"]}`,
			tenant("allow: ['a*']"), tenant("allow: ['a*', c]"), `{"allow":["a*","c"],"deny":["ab"]}`},
		{"added server", "{}", "mcpServers a", `{"url":"https://a.test","headers":{"K":"hush"}}`, `{"url":"https://a.test","headers":{"K":"********"},"disabled":true}`,
			"mcpServers: {a: {url: 'https://a.test', headers: {K: '${TOKEN}'}}}", "mcpServers: {a: {url: 'https://b.test', headers: {K: '${TOKEN}'}}}",
			`{"url":"https://b.test","headers":{"K":"${TOKEN}"},"disabled":true}`},
		{"added group", tenant("allow: []"), "tenants a", `{"allow":[],"groups":{"g":["a*"]}}`, `{"allow":[],"groups":{"g":{"allow":["a*"],"deny":["ab"]}}}`,
			tenant("allow: [], groups: {g: ['a*']}"), tenant("allow: [], groups: {g: ['a*', c]}"), `{"allow":[],"groups":{"g":{"allow":["a*","c"],"deny":["ab"]}}}`},
		{"pattern taken back", tenant("allow: [a]"), "tenants a", `{"allow":["a","b","c"]}`, `{"allow":["a","b"]}`,
			tenant("allow: [a, b, c]"), tenant("allow: [a, b, c], read_only: true"), `{"allow":["a","b"],"read_only":true}`},
		{"group in its long form", tenant("allow: [], groups: {g: [a]}"), "tenants a",
			`{"allow":[],"groups":{"g":["a","b","c"]}}`, `{"allow":[],"groups":{"g":{"allow":["a","b"],"deny":["x"]}}}`,
			tenant("allow: [], groups: {g: [a, b, c]}"), tenant("allow: [d], groups: {g: [a, b, c]}"), `{"allow":["d"],"groups":{"g":{"allow":["a","b"],"deny":["x"]}}}`},
		{"pattern of a group that gains a deny", tenant("allow: [], groups: {g: [a]}"), "tenants a",
			`{"allow":[],"groups":{"g":["a","b"]}}`, `{"allow":[],"groups":{"g":{"allow":["a"],"deny":["x"]}}}`,
			tenant("allow: [], groups: {g: [a, b]}"), tenant("allow: [d], groups: {g: [a, b]}"), `{"allow":["d"],"groups":{"g":{"allow":["a"],"deny":["x"]}}}`},
		{"group that was exported as a list", tenant("allow: [], groups: {g: {allow: [a], deny: [x]}}"), "tenants a",
			`{"allow":[],"groups":{"g":["a","b"]}}`, `{"allow":[],"groups":{"g":{"allow":["a","b"],"deny":["x"]}}}`,
			tenant("allow: [], groups: {g: [a, b]}"), tenant("allow: [d], groups: {g: [a, b]}"), `{"allow":["d"],"groups":{"g":{"allow":["a","b"],"deny":["x"]}}}`},
		{"lower quota", tenant("allow: []"), "tenants a", `{"allow":[],"daily_quota":9}`, `{"allow":[],"daily_quota":5}`,
			tenant("allow: [], daily_quota: 9"), tenant("allow: [c], daily_quota: 9"), `{"allow":["c"],"daily_quota":5}`},
		{"lower rate of an added server", "{}", "mcpServers a", `{"url":"https://a.test","rate_limit":"9/s"}`, `{"url":"https://a.test","rate_limit":"9/m","max_concurrent":2}`,
			"mcpServers: {a: {url: 'https://a.test', rate_limit: 9/s}}", "mcpServers: {a: {url: 'https://b.test', rate_limit: 9/s}}",
			`{"url":"https://b.test","rate_limit":"9/m","max_concurrent":2}`},
		{"read-only", tenant("allow: []"), "tenants a", `{"allow":[],"read_only":false}`, `{"allow":[],"read_only":true}`,
			tenant("allow: [], read_only: false"), tenant("allow: [c], read_only: false"), `{"allow":["c"],"read_only":true}`},
	} {
		section, name, _ := strings.Cut(c.at, " ")
		at, first := Place{section, name}, mustParse(t, "g.yaml", c.file)
		updates := updatedInTurn(t, first, at, c.exported, c.changed)
		running := exportDigest(baseOf(first, updates).updated(at), at.path())
		committed, edited := mustParse(t, "g.yaml", c.committed), mustParse(t, "g.yaml", c.edited)
		ended := []Update{baseOf(committed, nil).endOvertaken(updates[0])}
		for when, b := range map[string]*base{
			"as the commit is read": baseOf(committed, updates), "after the commit": baseOf(committed, ended), "on a replica that is behind": baseOf(first, ended),
		} {
			if _, why := b.applicable(b.updates[0]); exportDigest(b.updated(at), at.path()) != running || why != nil {
				t.Errorf("%s, %s: got %s, %q", c.name, when, b.updated(at).JSON(false), why)
			}
		}
		later := baseOf(edited, []Update{baseOf(edited, nil).endOvertaken(ended[0])})
		shown, _ := later.show(at)
		if _, _, err := later.decode(); err != nil || string(shown.Value) != c.want {
			t.Errorf("%s, after an edit: got %s, %v; want %s", c.name, shown.Value, err, c.want)
		}
	}
}

func updated(t *testing.T, file *config.Config, updates []Update, at Place, value string) []Update {
	t.Helper()
	b := baseOf(file, updates)
	p, err := b.propose(at, []byte(value))
	if err != nil {
		t.Fatalf("%s: %v", value, err)
	}
	return []Update{b.succeeding(p.update)}
}

// updatedInTurn gives a place each value, and exports each.
func updatedInTurn(t *testing.T, file *config.Config, at Place, values ...string) (updates []Update) {
	t.Helper()
	for _, value := range values {
		updates = updated(t, file, updates, at, value)
		updates[0] = baseOf(file, updates).exported(updates[0])
	}
	return updates
}

func TestFileThatRestrictsAsAnEarlierUpdateDidWins(t *testing.T) {
	const noTenant = "tenants: {z: {allow: []}}"
	for _, c := range []struct{ file, earlier, latest, edited, want string }{
		{tenant("allow: [a]"), `{"allow":[]}`, `{"allow":["*"]}`, "allow: []", `{"allow":[]}`},
		{noTenant, `{"allow":[]}`, `{"allow":["*"]}`, "allow: []", `{"allow":[]}`},
		{noTenant, `{"allow":["a","b"]}`, `{"allow":["a","c"],"deny":["d"]}`, "allow: [a, b]", `{"allow":["a"],"deny":["d"]}`},
		{noTenant, `{"allow":["*"],"deny":["a"]}`, `{"allow":["*"]}`, "allow: ['*'], deny: [a]", `{"allow":["*"],"deny":["a"]}`},
		{noTenant, `{"allow":[],"groups":{"g":["a"],"h":["b"]}}`, `{"allow":[],"groups":{"g":["a"],"i":["*"]}}`,
			"allow: [], groups: {g: [a], h: [b]}", `{"allow":[],"groups":{"g":["a"]}}`},
		{tenant("allow: []"), `{"allow":[],"read_only":true}`, `{"allow":[],"read_only":false}`, "allow: [], read_only: true", `{"allow":[],"read_only":true}`},
		{tenant("allow: []"), `{"allow":[],"daily_quota":5}`, `{"allow":[],"daily_quota":9}`, "allow: [], daily_quota: 5", `{"allow":[],"daily_quota":5}`},
		{tenant("allow: []"), `{"allow":[],"rate_limit":"9/h"}`, `{"allow":[],"rate_limit":"5/s"}`, "allow: [], rate_limit: 9/h", `{"allow":[],"rate_limit":"9/h"}`},
		{tenant("allow: [a, b]"), `{"allow":["a"]}`, `{"allow":["a","b"]}`, "allow: [a]", `{"allow":["a"]}`},
		{tenant("allow: []"), `{"allow":[],"deny":["a"]}`, `{"allow":[]}`, "allow: [], deny: [a]", `{"allow":[],"deny":["a"]}`},
	} {
		at, edited := tenantPlace("a"), mustParse(t, "g.yaml", tenant(c.edited))
		updates := updatedInTurn(t, mustParse(t, "g.yaml", c.file), at, c.earlier, c.latest)
		ended := []Update{baseOf(edited, nil).endOvertaken(updates[0])}
		for _, b := range []*base{baseOf(edited, updates), baseOf(edited, ended)} {
			shown, _ := b.show(at)
			if _, why := b.applicable(b.updates[0]); string(shown.Value) != c.want || why == nil {
				t.Errorf("%s over %s: got %s, %q; want %s, and a report", c.edited, c.latest, shown.Value, why, c.want)
			}
		}
	}
}

func TestEndedUpdateStillAppliesToAFileThatWasReadEarlier(t *testing.T) {
	earlier := mustParse(t, "g.yaml", "deny: [a]")
	u, _ := propose(earlier, Place{Section: "deny"}, []byte(`["a","b"]`))
	ended := []Update{baseOf(mustParse(t, "g.yaml", "deny: [a, b]"), nil).endOvertaken(u)}
	for file, want := range map[*config.Config]string{earlier: `["a","b"]`, mustParse(t, "g.yaml", "deny: [a]"): `["a"]`} {
		if shown, _ := baseOf(file, ended).show(Place{Section: "deny"}); string(shown.Value) != want {
			t.Errorf("got %s, want %s", shown.Value, want)
		}
	}
}

func TestWithdrawnPatternStaysOutUntilTheFileHasDroppedIt(t *testing.T) {
	at := Place{"agents", "a"}
	file := func(tools string) *config.Config { return mustParse(t, "g.yaml", "agents: {a: {tools: "+tools+"}}") }
	u, _ := propose(file("[a, b]"), at, []byte(`{"tools":["a"]}`))
	for _, step := range [][2]string{{"[a, b, c]", `["a","c"]`}, {"[a, b]", `["a"]`}, {"[a]", `["a"]`}, {"[a, b]", `["a","b"]`}} {
		next := file(step[0])
		u = baseOf(next, nil).endOvertaken(u)
		if got := baseOf(next, []Update{u}).updated(at).Child("tools").JSON(false); string(got) != step[1] {
			t.Errorf("under %s: got %s, want %s", step[0], got, step[1])
		}
	}
}

func TestRemovedEntryStaysOutUntilTheFileHasDroppedIt(t *testing.T) {
	at := Place{"agents", "a"}
	file := func(agents string) *config.Config { return mustParse(t, "g.yaml", "agents: {"+agents+"}") }
	u, _ := propose(file("a: {tools: [a]}"), at, []byte("null"))
	for _, step := range []struct {
		agents string
		served bool
	}{{"a: {tools: [b]}", false}, {"a: {tools: [a]}", false}, {"", false}, {"a: {tools: [a]}", true}} {
		next := file(step.agents)
		u = baseOf(next, nil).endOvertaken(u)
		if served := baseOf(next, []Update{u}).updated(at) != nil; served != step.served {
			t.Errorf("under {%s}: served is %v", step.agents, served)
		}
	}
}

func TestURLShowsItsVariablesAndNoSecret(t *testing.T) {
	for written, want := range map[string]string{
		"${BASE}/mcp":                                       "${BASE}/mcp",
		"https://a.example/@scope/name/mcp":                 "https://a.example/@scope/name/mcp",
		"HTTPS://me:hush@bücher.example:8443/a?k=hush#hush": "HTTPS://********@bücher.example:8443/a?********",
		"redis://:hush@[::1]:6379/0":                        "redis://********@[::1]:6379/0",
		"https://me:hush/hush@a.example":                    Mask,
		"https://me/hush@${HOST}":                           Mask,
		"me:hush@a.example":                                 Mask,
		"https://hush:1#@${HOST}":                           Mask,
		"/me:hush":                                          Mask,
		"https://${U}:${P}@${HOST}:${PORT}/a?k=${K}":        "https://${U}:${P}@${HOST}:${PORT}/a?k=${K}",
		"https://me:hush@${HOST}/a?k=${K}&l=hush":           "https://********@${HOST}/a?********",
		"https://a.example/hush-in-a-long-segment/${A}":     "https://a.example/********/${A}",
		"${URL:-https://me:hush@a.example/?k=hush}/mcp":     "${URL:-********}/mcp",
		"https://me:hush/hush@${HOST}":                      Mask,
		"${SCHEME}://me:hush@a.example":                     Mask,
		"https://a.example/${hush hush}":                    Mask,
	} {
		if got := maskURL(written, false); got != want {
			t.Errorf("%s is shown as %s, want %s", written, got, want)
		}
	}
}

// Whatever value is proposed, no variable is read that the file does not read, and no program is added.
func FuzzUpdateStaysWithinTheGuardrails(f *testing.F) {
	const file = `{mcpServers: {a: {url: "http://a.example", headers: {K: "${TOKEN}"}}, b: {command: run}}, tenants: {a: {allow: ["*"], keys: [{key: "${KEY}"}]}}}`
	for _, seed := range []string{
		`null`, `[]`, `7`, `{"":{"":[]}}`, `"http://b.example"`, `{"url":"http://b.example","headers":{"K":"${TOKEN}"}}`, `{"command":"run","args":["a"]}`,
		`{"allow":[],"keys":[null,7,[],{"key":{}},{"name":{}}]}`, `{"allow":["${OTHER}"],"keys":{"a":1},"users":null}`, `{"url":null,"headers":[{"K":"********"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		cfg, _, _ := config.Parse("g.yaml", []byte(file), config.Options{LookupEnv: func(name string) (string, bool) {
			if name != "TOKEN" && name != "KEY" && name != "GATEWAY_ADMIN_ACCESS" {
				t.Errorf("%s is read", name)
			}
			return lookupEnv(name)
		}})
		for _, at := range [][2]string{{"mcpServers", "a"}, {"mcpServers", "b"}, {"mcpServers", "c"}, {"tenants", "a"}, {"agents", "a"}, {"deny", ""}} {
			u, err := propose(cfg, Place{at[0], at[1]}, []byte(value))
			if err != nil {
				continue
			}
			next, _, err := baseOf(cfg, []Update{u}).decode()
			if err != nil {
				continue
			}
			for _, s := range next.Servers {
				if s.Command != "" && (s.Name != "b" || s.Command != "run" || s.Args != nil) || s.Headers["K"] == "hush-token" && s.URL != "http://a.example" {
					t.Errorf("%v gives %+v", u, s)
				}
			}
		}
	})
}
