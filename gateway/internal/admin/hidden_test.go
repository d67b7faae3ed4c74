package admin_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

// startWithHidden starts a gateway that has a second server, which the lead's tenant cannot see.
func startWithHidden(t *testing.T, name string) *kit.Gateway {
	hidden := kit.Mock{
		Tools: kit.Tools("echo"), Prompts: []string{`{"name":"greet"}`}, Resources: kit.Resources("file:///" + name),
	}
	return kit.Start(t, `
mcpServers: {up: {%s}, %s: {%s, prefix: %[2]s-short}}
tenants:
  a:
    allow: ["up__*"]
    deny: [up__secret]
    rules: [{match: "*", when: "has(args.pay)", action: deny}]
    code_mode: both
    keys: [{name: ann, key: `+kit.Ann+`}]
admin:
  access: write
  key: `+kit.AdminKey+`
  keys: [{name: lead, key: `+leadKey+`, can: [read, approve, keys, config], tenants: [a]}]
%[4]s`, kit.Serve(t, kit.Mock{Tools: kit.Tools("echo", "secret")}), name, kit.Serve(t, hidden),
		kit.NewAuditFile(t).Setting("arguments: true"))
}

// byChance matches what differs between two gateways that have done the same.
var byChance = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z(,[\d.]+)?|127\.0\.0\.1:\d+|` +
	`"(duration_ms|time_ms|\w+TimeMs|id|session|key|cursor|version)":("[^"]*"|[\d.e-]+)`)

func TestTenantsAdminCannotTellAHiddenServerFromAMissingOne(t *testing.T) {
	t.Parallel()
	with, without := startWithHidden(t, "guess"), startWithHidden(t, "other")
	for _, g := range []*kit.Gateway{with, without} {
		ann := g.Connect(kit.As{Key: kit.Ann})
		ann.Call("up__echo", "{}").Result()
		ann.Call("up__secret", "{}")
		ann.Call("guess-short__echo", "{}")
		ann.Call("guess-short__none", "{}")
		ann.Call("echo@guess", `{"a":1}`)
		ann.Do("tools/call", `{"name":"guess-short__echo"}`)
		ann.Do("prompts/get", `{"name":"guess-short__greet"}`)
		ann.Do("resources/read", kit.URI("file:///guess"))
	}
	const narrower = `"section":"tenants","name":"a","dry_run":true,"value":{"code_mode":"both","allow":["up__*"],
		"rules":[{"match":"*","when":"has(args.pay)","action":"deny"}],"keys":[{"name":"ann","key":"********"}],`
	for call := range strings.SplitSeq(`tool_call {"tenant":"a","name":"guess-short__echo"};
		audit_recent {}; audit_recent {"csv":true}; audit_recent {"limit":2}; audit_recent {"server":"guess"};
		audit_recent {"outcome":"denied"}; audit_recent {"outcome":"unknown"}; audit_recent {"outcome":"refused"};
		audit_recent {"tool":"guess__echo"}; audit_recent {"tool":"guess-short__echo"};
		audit_recent {"tool":"echo@guess","outcome":"unknown","caller":"ann"};
		audit_recent {"tool":"guess__echo","calls":true}; audit_recent {"tool":"guess-short__echo","calls":true};
		audit_recent {"without":"server"}; audit_recent {"without":"tool"};
		audit_recent {"contains":"\"server\":\"guess"}; audit_recent {"contains":"\"arguments\":{}"};
		usage {"by":"server"}; usage {"by":"tool"}; usage {"by":"caller"}; usage {"tenant":"a","allow_list":true};
		stats {}; explain {"tenant":"a","name":"guess__echo"}; explain {"tenant":"a","server":"guess","name":"echo"};
		explain {"tenant":"a","server":"up","name":"guess__echo"};
		catalog_list {"tenant":"a","server":"guess"}; access_draft {"tenant":"a","allow":["guess__*"]};
		config_update {`+narrower+`"deny":["up__secret","guess__*"]}};
		config_update {`+narrower+`"deny":["up__secret","up__echo"]},"since":"1h"};
		keys_create {"tenant":"a","name":"x","allow":["guess__*"]}`, ";") {
		operation, input, _ := strings.Cut(strings.TrimSpace(call), " ")
		answer := func(g *kit.Gateway) string {
			reply := kit.OperateAs(t, g, leadKey, operation, input).HasStatus(200)
			return byChance.ReplaceAllString(string(reply.JSON), "")
		}
		if hidden, missing := answer(with), answer(without); hidden != missing {
			t.Errorf("%s %s tells them apart:\n hidden: %s\nmissing: %s", operation, input, hidden, missing)
		}
	}
}

func TestHidingAServerLeavesWhatEachAdminMaySee(t *testing.T) {
	t.Parallel()
	g := startWithHidden(t, "guess")
	ann := g.Connect(kit.As{Key: kit.Ann})
	ann.Call("guess-short__echo", "{}")
	ann.Call("up__secret", "{}")
	ann.Call("up__echo", `{"pay":1}`)
	kit.Scripted(ann, "return 1")
	denials := func(admin string) kit.JSON {
		return kit.OperateAs(t, g, admin, "audit_recent", `{"outcome":"denied"}`).Get("lines")
	}
	servers := func(admin string) []string {
		return kit.OperateAs(t, g, admin, "usage", `{"by":"server"}`).Get("rows").Pluck("name")
	}
	kit.Equal(t, "a full admin's lines", denials(kit.AdminKey).Pluck("server"), "[up up guess]")
	kit.Equal(t, "their usage", servers(kit.AdminKey), "[up code-mode guess]")
	kit.Equal(t, "their stats", kit.Operate(t, g, "stats", "{}").Get("servers.guess.outcomes.denied"), 1)
	kit.Equal(t, "the lead's lines", denials(leadKey), fmt.Sprintf("[%s,%s]",
		denials(kit.AdminKey).Get("0"), denials(kit.AdminKey).Get("1")))
	kit.Contains(t, denials(leadKey).Get("1.rule"), "up__secret")
	kit.Equal(t, "their usage", servers(leadKey), "[up _OTHER code-mode]")

	// A rule's refusal is from when the tenant had the server.
	do := apiFace(t, g)
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", `["up__*"]`, `[]`))
	kit.Equal(t, "once the server is taken away", denials(leadKey).Pluck("name"), "[up__echo]")
}
