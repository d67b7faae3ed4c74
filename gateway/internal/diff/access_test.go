package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

// listingOf has tools of which those that start with "get" are read-only.
func listingOf(names ...string) snapshot.Listed {
	listing := &upstream.Listing{Revision: "2025-11-25", Capabilities: []byte(`{"tools":{}}`)}
	for _, name := range slices.Sorted(slices.Values(names)) {
		definition := fmt.Appendf(nil, `{"name":%q,"inputSchema":{"type":"object"}}`, name)
		item := &upstream.Item{Key: name, Definition: definition, ReadOnly: strings.HasPrefix(name, "get")}
		listing.Items[wire.Tools] = append(listing.Items[wire.Tools], item)
	}
	return snapshot.Listed{Listing: listing}
}

// sideOf gives every server the same listing.
func sideOf(t testing.TB, text string, listed snapshot.Listed) Side {
	t.Helper()
	cfg, _, err := config.Parse("gateway.yaml", []byte(text), config.Options{NoListener: true, NoSecrets: true})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	keys := map[string][]config.Key{}
	for _, tenant := range cfg.Tenants {
		keys[tenant.Name] = tenant.Keys
	}
	s := Side{Config: cfg, Listings: map[string]snapshot.Listed{}, Keys: func(name string) []config.Key { return keys[name] }}
	for _, server := range cfg.Servers {
		s.Listings[server.Name] = listed
	}
	return s
}

func compare(t testing.TB, before, after Side, options Options) *Report {
	t.Helper()
	report, err := Compare(t.Context(), before, after, options)
	check.OK(t, err)
	return report
}

// flat returns each gain and loss as "tenant kind name +server__tool".
func flat(report *Report) (all []string) {
	for _, change := range report.Access {
		for sign, servers := range map[string][]Tools{"+": change.Gains, "-": change.Loses} {
			for _, tools := range servers {
				for _, name := range tools.Names {
					for _, h := range change.Who {
						all = append(all, fmt.Sprint(h, sign, tools.Server, "__", name))
					}
				}
			}
		}
	}
	slices.Sort(all)
	return all
}

const twoServers = "mcpServers: {crm: 'http://127.0.0.1:1', mail: 'http://127.0.0.1:1'}\n"

func TestEachKindOfHolderGainsAndLoses(t *testing.T) {
	const key = "key: the-key-that-ci-has"
	for name, tt := range map[string]struct{ before, after, want string }{
		"nothing but the spelling": {
			`tenants: {a: {allow: [crm__get, crm__put], read_only: false}}`, `tenants: {a: {allow: [put@crm, crm__get]}}`, "",
		},
		"a tenant, and a key that does not narrow it": {
			`tenants: {a: {allow: [crm__get], keys: [{name: ci, ` + key + `}]}}`,
			`tenants: {a: {allow: [crm__put], keys: [{name: ci, ` + key + `, read_only: true}]}}`,
			"{a key ci}-crm__get {a tenant }+crm__put {a tenant }-crm__get",
		},
		"a first group": {
			`tenants: {a: {allow: ["crm__*"]}}`, `tenants: {a: {allow: ["crm__*"], groups: {g: [crm__get]}}}`,
			"{a group g}-crm__put {a group }-crm__get {a group }-crm__put",
		},
		"a scope": {
			`tenants: {a: {allow: ["*"], scopes: {s: []}}}`, `tenants: {a: {allow: ["*"], scopes: {s: [mail__get]}}}`,
			"{a scope s}+mail__get",
		},
		"an agent, within each tenant": {
			"agents: {x: {tools: []}}\ntenants: {a: {allow: ['*']}, b: {allow: [mail__get]}}",
			"agents: {x: {tools: [crm__get]}}\ntenants: {a: {allow: ['*']}, b: {allow: [mail__get]}}",
			"{a agent x}+crm__get",
		},
		"a key that has expired": {
			`tenants: {a: {allow: [crm__get], keys: [{name: ci, ` + key + `}]}}`,
			`tenants: {a: {allow: [crm__get], keys: [{name: ci, expires: 2020-01-01, ` + key + `}]}}`,
			"{a key ci}-crm__get",
		},
		"the end of open access": {
			`deny: ["mail__*", "*__put"]`, `tenants: {a: {allow: [mail__put]}}`, "{ tenant }-crm__get {a tenant }+mail__put",
		},
	} {
		listed := listingOf("get", "put")
		report := compare(t, sideOf(t, twoServers+tt.before, listed), sideOf(t, twoServers+tt.after, listed), Options{})
		check.Equal(t, name, strings.Join(flat(report), " "), tt.want)
		check.Equal(t, name+": changed, complete", []bool{report.Changed, report.Complete}, []bool{tt.want != "", true})
	}
}

func TestUnreadServerIsInDoubtOnlyWhereAChangeCanReachIt(t *testing.T) {
	const before = twoServers + `tenants: {a: {allow: ["*"]}, b: {allow: ["mail__*"]}}`
	down := snapshot.Listed{Doubt: "it is down"}
	for after, want := range map[string]string{
		before:                                 "true [] []",
		before + "\ndeny: [crm__x]":            "false [{a tenant }] []",
		before + "\ndeny: ['*delete*']":        "false [{a tenant }] [{a tenant } {b tenant }]",
		strings.Replace(before, ":1", ":2", 1): "false [{a tenant }] []",
	} {
		report := compare(t, sideOf(t, before, down), sideOf(t, after, down), Options{})
		check.Equal(t, after, fmt.Sprint(report.Complete, report.Unread[0].Who, report.Unread[1].Who), want)
	}
}

func TestAbsentValueIsInDoubtWhereItCouldMatter(t *testing.T) {
	const before = twoServers + `tenants: {a: {allow: ["*"], keys: [{key: "${UNSET_KEY}"}], deny: ["${UNSET_DENY}"]}}`
	for after, want := range map[string]string{
		before:                                "",
		before + "\ndeny: [crm__get]":         "${UNSET_DENY} in tenants.a.deny is absent, and has a say in who may use what",
		before + "\nlog: {level: '${UNSET}'}": "${UNSET} in log.level is absent, and only one of the files needs it",
	} {
		report := compare(t, sideOf(t, before, listingOf("get")), sideOf(t, after, listingOf("get")), Options{})
		check.Equal(t, after, []bool{report.Complete, want == "" || slices.Contains(report.Doubts, want)}, []bool{want == "", true})
	}
}

// randomConfig takes its choices from usual, but for about one in twelve.
func randomConfig(seed uint64, other *rand.Rand) string {
	usual := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string {
		choice := choices[usual.IntN(len(choices))]
		if other != nil && other.IntN(12) == 0 {
			return choices[other.IntN(len(choices))]
		}
		return choice
	}
	pattern := func() string {
		return pick("'*'", "'s__*'", "'s__t__*'", "'*__get*'", "'*put'", "s__t__put", "'p__*'", "new", "'*new'", "'u*'", "put", "s__get")
	}
	grant := func() string {
		return fmt.Sprintf("allow: [%s, %s], deny: [%s], read_only: %s",
			pattern(), pick("'*'", pattern()), pick("", "", "", "", pattern()), pick("false", "false", "true"))
	}
	server := func(name string) string {
		return fmt.Sprintf("%s: {url: 'http://127.0.0.1:1', disabled: %s, prefix: %s, tools: {%s}}", name,
			pick("false", "false", "false", "true"), pick(name, name, "''", "p"+name[1:]+pick("", "", "q")), pick("", "put: {name: new}"))
	}
	return fmt.Sprintf("mcpServers: {%s, %s, %s}\ndeny: [%s]\nagents: {x: {tools: [%s]}}\n"+
		"tenants: {a: {%s, keys: [{name: k, key: the-key-that-k-has, %s%s}], groups: {%s}, rules: [%s]}}",
		server("s"), server("s__t"), server("uv"), pick("", "", pattern()), pattern(),
		grant(), grant(), pick("", ", agent: x", ", groups: [g]"), pick("", "g: {"+grant()+"}"),
		pick("", "", "{action: deny, match: "+pattern()+"}"))
}

// listedFor returns what tools/list would give.
func listedFor(s *side, h Holder) (names []string) {
	for _, e := range s.preview.Shared.View(s.policyOf(h)).List(wire.Tools).Entries() {
		names = append(names, e.Target.Server+"__"+e.Target.Name)
	}
	return names
}

func TestShortcutsMissNoChangeOfAnyList(t *testing.T) {
	listed := listingOf("get", "get.all", "put", "t__put", strings.Repeat("long", 20))
	changes := 0
	for seed := range uint64(80) {
		texts := []string{randomConfig(seed, nil), randomConfig(seed, rand.New(rand.NewPCG(seed, 1)))}
		before, after := sideOf(t, texts[0], listed), sideOf(t, texts[1], listed)
		var c comparison
		c.before, _ = compile(before, nil)
		c.after, _ = compile(after, nil)
		var want []string
		for _, h := range c.holders() {
			had, has := listedFor(c.before, h), listedFor(c.after, h)
			for sign, lists := range map[string][2][]string{"+": {has, had}, "-": {had, has}} {
				// Two servers can have the same server__name, so each is taken out once.
				rest := slices.Clone(lists[1])
				for _, name := range lists[0] {
					if i := slices.Index(rest, name); i >= 0 {
						rest = slices.Delete(rest, i, i+1)
					} else {
						want = append(want, fmt.Sprint(h, sign, name))
					}
				}
			}
		}
		report := compare(t, before, after, Options{})
		slices.Sort(want)
		check.Equal(t, strings.Join(texts, "\n---\n"), flat(report), want)
		changes += len(want)

		for _, s := range []Side{before, after} {
			for name := range s.Listings {
				s.Listings[name] = snapshot.Listed{Doubt: "it is down"}
			}
		}
		blind := compare(t, before, after, Options{})
		for _, change := range report.Access {
			for _, tools := range slices.Concat(change.Gains, change.Loses) {
				doubted := blind.Unread[slices.IndexFunc(blind.Unread, func(u Unread) bool { return u.Server == tools.Server })].Who
				for _, h := range change.Who {
					if !slices.Contains(doubted, h) && !slices.Contains(doubted, Holder{Tenant: "a", Kind: kindTenant}) {
						t.Errorf("%v is not in doubt on %s:\n%s", h, tools.Server, strings.Join(texts, "\n---\n"))
					}
				}
			}
		}
	}
	if changes < 200 {
		t.Errorf("only %d changes were tried", changes)
	}
}

// largeConfig has 500 servers, 10 agents, and 1,000 tenants with 3 groups and 5 keys each. No two tenants have the
// same lists. One in ten may use every server, and the others 20.
func largeConfig(top string, ofTenant func(int) string) string {
	var text strings.Builder
	text.WriteString(top + "\nmcpServers:\n")
	for s := range 500 {
		fmt.Fprintf(&text, "  s%d: 'http://127.0.0.1:1'\n", s)
	}
	text.WriteString("agents:\n")
	for a := range 10 {
		fmt.Fprintf(&text, "  a%d: {tools: ['s%d*', '*__get%[1]d']}\n", a, a)
	}
	text.WriteString("tenants:\n")
	for n := range 1000 {
		allow := "'*'"
		if n%10 != 0 {
			allow = fmt.Sprintf("'s%d__*'", n%500)
			for i := range 19 {
				allow += fmt.Sprintf(", 's%d__*'", (n+7*i+1)%500)
			}
		}
		fmt.Fprintf(&text, "  t%d: {allow: [%s], deny: [s%d__put%d]%s,\n", n, allow, n%500, n/500, ofTenant(n))
		text.WriteString("    groups: {all: ['*'], readers: {allow: ['*'], read_only: true}, few: ['*__get1*']}, keys: [")
		for k := range 5 {
			fmt.Fprintf(&text, "{name: k%d, key: the-key-%[1]d-of-tenant-%d%s},", k, n, []string{", deny: ['*__put2*']", "", ""}[k%3])
		}
		text.WriteString("]}\n")
	}
	return text.String()
}

// BenchmarkLarge compares configurations of 1,000 tenants and 50,000 tools.
func BenchmarkLarge(b *testing.B) {
	var names []string
	for i := range 50 {
		names = append(names, fmt.Sprint("get", i), fmt.Sprint("put", i))
	}
	listed := listingOf(names...)
	same := func(int) string { return "" }
	before := sideOf(b, largeConfig("", same), listed)
	for name, text := range map[string]string{
		"one tenant":   largeConfig("", func(n int) string { return map[int]string{10: ", read_only: true"}[n] }),
		"global deny":  largeConfig("deny: ['*__put4*']", same),
		"every tenant": largeConfig("", func(int) string { return ", read_only: true" }),
	} {
		b.Run(name, func(b *testing.B) {
			after := sideOf(b, text, listed)
			began := cpuTime()
			var report *Report
			for b.Loop() {
				report = compare(b, before, after, Options{})
			}
			b.ReportMetric((cpuTime()-began).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(wire.Marshal(report).Size())/1e6, "MB")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
