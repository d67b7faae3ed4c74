package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

// Everything that belongs to the second tenant has "rival" in its name.
const delegated = `
mcpServers: {up: {%s}, rivalserver: {%s}}
agents: {helper: {tools: ["up__echo", "rivalserver__*"]}}
approvals: {wait: 1ms}
tenants:
  a:
    allow: ["up__*"]
    deny: [up__secret]
    rate_limit: 1000/m
    limits: [{per: caller, daily_quota: 500}]
    rules: [{match: "*", when: "has(args.pay)", action: approve}]
    groups: {staff: {allow: [up__echo], daily_quota: 100}}
    keys: [{name: ann, key: ` + kit.Ann + `, deny: [up__hold]}]
  rival:
    allow: ["*"]
    rules: [{match: "*", when: "has(args.pay)", action: approve}]
    keys: [{name: rivalkey, key: ` + kit.Bob + `}, {name: rivalold, key: ` + kit.Amy + `}]
    users: [` + botUser + `]
admin:
  access: write
  key: ` + kit.AdminKey + `
  keys:
    - {name: lead, key: admin-key-of-the-lead, can: [read, approve, keys, config], tenants: [a]}
    - {name: read, key: admin-key-that-can-read, can: read}
    - {name: approve, key: admin-key-that-can-approve, can: approve}
    - {name: keys, key: admin-key-that-can-keys, can: keys}
    - {name: config, key: admin-key-that-can-config, can: config}
    - {name: all, key: admin-key-that-can-all, can: [read, approve, keys, config]}
`

const (
	leadKey = "admin-key-of-the-lead"
	botUser = `{"name":"bot","password_hash":"$2a$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy"}`
)

func startDelegated(t *testing.T) *kit.Gateway {
	roles := "{values: leads, can: [read, approve, keys, config], tenants: a}"
	return kit.Start(t, delegated+"%s", kit.Serve(t, kit.Mock{}), kit.Serve(t, kit.Mock{}), kit.IssuerForPeople(roles))
}

func TestEachRightOpensOnlyItsOwnOperations(t *testing.T) {
	t.Parallel()
	g := startDelegated(t)
	toolsOf := func(right string) []string {
		names := g.Connect(kit.As{Path: "/admin/mcp", Key: "admin-key-that-can-" + right}).ToolNames()
		return slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return strings.Contains(name, "_doc") })
	}
	all := toolsOf("all")
	kit.Contains(t, fmt.Sprint(all), "people_block", "pins_accept")
	for right, want := range map[string]string{
		"read": "access_draft agents_list approvals_list audit_recent catalog_list config_export config_get config_history " +
			"config_list_sections explain keys_list labels_list people_list pins_list servers_status stats usage",
		"approve": "approvals_approve approvals_deny approvals_list",
		"keys":    "agents_list catalog_list explain keys_create keys_list keys_revoke keys_rotate",
		"config": "access_draft agents_list catalog_list config_export config_get config_history config_list_sections " +
			"config_undo config_update explain labels_clear labels_list",
	} {
		kit.Equal(t, right, strings.Join(toolsOf(right), " "), want)
		for _, operation := range all {
			if !slices.Contains(strings.Fields(want), operation) {
				kit.OperateAs(t, g, "admin-key-that-can-"+right, operation, "{}").HasStatus(403)
			}
		}
	}
	for _, section := range []string{`"deny","value":["x__y"]`, `"mcpServers","name":"new","value":"https://example.com/mcp"`,
		`"tenants","name":"new","value":{"allow":["*"]}`, `"tenants","name":"rival","remove":true`} {
		kit.OperateAs(t, g, "admin-key-that-can-config", "config_update", `{"section":`+section+`}`).HasStatus(403)
	}
}

func TestTenantsAdminSeesAndChangesNothingOfAnothers(t *testing.T) {
	t.Parallel()
	g := startDelegated(t)
	both := kit.TokenOf(t, "sue", jwt.MapClaims{"org": []string{"a", "rival"}, "groups": []string{"rivalgroup"}, "azp": "rivalapp"})
	for _, credential := range []string{kit.Bob, both, kit.TokenOf(t, "rivalperson", jwt.MapClaims{"org": "rival"})} {
		rival := g.Connect(kit.As{Key: credential, Path: "/mcp?tenant=rival"})
		rival.Call("rivalserver__echo", "{}")
		rival.Call("up__echo", `{"pay":"rival"}`)
	}
	kit.Works(t, g.Connect(kit.As{Key: kit.Ann}))
	kit.Operate(t, g, "keys_revoke", `{"tenant":"rival","name":"rivalold"}`).HasStatus(200)
	request := kit.Operate(t, g, "approvals_list", "{}").Get("approvals.0.id")
	before := kit.Operate(t, g, "config_get", `{"section":"tenants"}`).JSON

	for _, lead := range []string{leadKey, kit.TokenOf(t, "lee", jwt.MapClaims{"aud": "admin", "groups": "leads"})} {
		for _, c := range []struct {
			status int
			calls  string
		}{
			{200, `servers_status {}; stats {}; audit_recent {}; audit_recent {"contains":"rival"}; agents_list {};
				usage {"by":"tenant"}; usage {"by":"group"}; usage {"by":"caller"}; usage {"by":"server"}; usage {"by":"tool"};
				catalog_list {"tenant":"a"}; explain {"tenant":"a","name":"rivalserver__echo"}; explain {"tenant":"a","name":"x"};
				config_list_sections {}; config_get {"section":"tenants","name":"a"}; config_history {};
				access_draft {"tenant":"a","allow":["*"]}; config_export {};
				keys_list {}; people_list {}; approvals_list {}`},
			{403, `audit_recent {"tenant":"rival"}; usage {"by":"day","tenant":"rival"}; catalog_list {}; explain {"name":"x"};
				catalog_list {"tenant":"rival"}; catalog_list {"tenant":"none"}; tool_call {"tenant":"rival","name":"up__echo"};
				config_get {"section":"tenants"}; config_get {"section":"tenants","name":"rival"}; config_get {"section":"admin"};
				config_get {"section":"mcpServers","name":"a"}; config_update {"section":"tenants","name":"rival","reset":true};
				config_undo {}; config_undo {"change":1}; keys_list {"tenant":"rival"}; keys_create {"tenant":"rival","name":"x"};
				keys_revoke {"tenant":"rival","name":"rivalkey"}; keys_rotate {"tenant":"rival","name":"rivalkey"};
				access_draft {"tenant":"rival","allow":[]}; config_undo {"change":1,"dry_run":true};
				config_update {"section":"mcpServers","name":"up","reset":true,"dry_run":true,"connect":true};
				people_list {"tenant":"rival"}; people_block {"person":"id-sue"}; pins_list {}; pins_accept {}`},
			{404, `approvals_list {"id":ID}; approvals_approve {"id":ID}; approvals_deny {"id":ID}`},
		} {
			for call := range strings.SplitSeq(strings.ReplaceAll(c.calls, "ID", string(request)), ";") {
				operation, input, _ := strings.Cut(strings.TrimSpace(call), " ")
				reply := kit.OperateAs(t, g, lead, operation, input)
				kit.Equal(t, call, reply.Status, c.status)
				kit.Lacks(t, reply.JSON, "rival")
			}
		}
	}
	kit.Equal(t, "their own calls", kit.OperateAs(t, g, leadKey, "stats", "{}").Get("successfulCalls"), 1)
	kit.Equal(t, "their own usage", kit.OperateAs(t, g, leadKey, "usage", `{"by":"day"}`).Get("rows.0.calls"), 1)
	kit.Equal(t, "the tenants", kit.Operate(t, g, "config_get", `{"section":"tenants"}`).JSON, before)
}

func TestTenantsAdminLearnsNothingOfAnothersFromTheirOwnChanges(t *testing.T) {
	t.Parallel()
	g := startDelegated(t)
	stranger := kit.TokenOf(t, "rivalperson", jwt.MapClaims{"org": "rival", "email": "sam@example.com"})
	kit.Equal(t, "a person of the other tenant", kit.StatusWithToken(t, g.URL, stranger), 200)

	const key = `{"tenant":"a","name":"x","owner":"sam@example.com","deny":["ivalserver__x"]}`
	warnings := kit.OperateAs(t, g, leadKey, "keys_create", key).HasStatus(200).Get("warnings")
	listed := kit.OperateAs(t, g, leadKey, "people_list", "{}").HasStatus(200).JSON
	kit.Contains(t, listed, "sam@example.com")
	const update = `{"section":"tenants","name":"a","value":{"users":[` + botUser + `]}}`
	refusal := kit.OperateAs(t, g, leadKey, "config_update", update).HasStatus(403).JSON
	kit.Lacks(t, warnings+listed+refusal, "rival")
}

func TestFileIsTheCeilingOfATenantsAdmin(t *testing.T) {
	t.Parallel()
	g := startDelegated(t)
	kit.OperateAs(t, g, leadKey, "keys_create", `{"tenant":"a","name":"stored"}`).HasStatus(200)
	change := func(key, from, to string) kit.Reply {
		value := string(kit.OperateAs(t, g, key, "config_get", `{"section":"tenants","name":"a"}`).Get("value"))
		kit.Contains(t, value, from)
		input := `{"section":"tenants","name":"a","value":` + strings.Replace(value, from, to, 1) + `}`
		return kit.OperateAs(t, g, key, "config_update", input)
	}
	for _, wider := range [][2]string{
		{`"up__*"`, `"*"`}, {`"up__*"`, `"up__*","rivalserver__echo"`}, {`"up__*"`, `"up*"`}, {`"up__secret"`, `"up__other"`},
		{`"1000/m"`, `"1001/m"`}, {`"1000/m"`, `"1000/s"`}, {`"rate_limit":"1000/m",`, ``}, {`500`, `501`},
		{`"per":"caller"`, `"per":"caller","match":"up__none"`}, {`has(args.pay)`, `false`}, {`"approve"`, `"confirm"`},
		{`"action":"approve"`, `"action":"approve","approvers":["staff"]`}, {`["up__echo"]`, `["up__*"]`},
		{`"daily_quota":100`, `"daily_quota":101`}, {`"groups":{`, `"groups":{"new":["*"],`},
		{`{"staff":{"allow":["up__echo"],"daily_quota":100}}`, `{}`}, {`"allow":`, `"code_mode":"progressive","allow":`},
		{`["up__hold"]`, `[]`}, {`"keys":[`, `"keys":[{"name":"new","key":"a-key-of-their-own-choice"},`},
		{`"name":"stored"`, `"name":"stored","personal":true`},
	} {
		reply := change(leadKey, wider[0], wider[1])
		kit.Equal(t, wider[1], reply.Status, 403)
		kit.Contains(t, reply.JSON, "only a full admin")
	}

	// They can narrow, and go back up to the file.
	change(leadKey, `"up__*"`, `"up__e*"`).HasStatus(200)
	change(leadKey, `"1000/m"`, `"10/m"`).HasStatus(200)
	change(leadKey, `"rules":[`, `"rules":[{"match":"up__x","action":"deny"},`).HasStatus(200)
	change(leadKey, `"up__e*"`, `"up__*"`).HasStatus(200)
	kit.OperateAs(t, g, leadKey, "config_undo", "{}").HasStatus(200)

	// What a full admin has allowed beyond the file stays while they narrow, and cannot be brought back by an undo.
	change(kit.AdminKey, `"up__e*"`, `"*"`).HasStatus(200)
	change(leadKey, `"10/m"`, `"5/m"`).HasStatus(200)
	change(kit.AdminKey, `["*"]`, `["up__echo"]`).HasStatus(200)
	kit.OperateAs(t, g, leadKey, "config_undo", "{}").HasStatus(403)

	kit.Operate(t, g, "keys_revoke", `{"tenant":"a","name":"ann"}`).HasStatus(200)
	kit.OperateAs(t, g, leadKey, "config_undo", "{}").HasStatus(403)
	change(leadKey, `"5/m"`, `"4/m"`).HasStatus(200)
	kit.Equal(t, "the revoked key", kit.StatusWith(t, g, kit.Ann), 401)
}

func TestKeysAndCallsOfADelegatedAdminStayWithinTheGroups(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{Tools: kit.Tools("echo", "other", "nobodys")}, `
tenants:
  a:
    allow: ["*"]
    rules: [{match: "*", when: "has(args.pay) && !('finance' in caller.groups)", action: deny}]
    groups:
      finance: [up__echo]
      support: {allow: [up__other], rules: [{match: "*", when: "has(args.x)", action: deny}]}
admin: {access: write, key: `+kit.AdminKey+`, keys: [{name: desk, key: `+leadKey+`, can: keys}]}`)
	create := func(admin, name, more string) *kit.Client {
		made := kit.OperateAs(t, g, admin, "keys_create", `{"tenant":"a","name":"`+name+`"`+more+`}`).HasStatus(200)
		return g.Connect(kit.As{Key: made.Get("key").Text()})
	}
	kit.Equal(t, "a full admin's key", create(kit.AdminKey, "full", "").ToolNames(), "[up__echo up__nobodys up__other]")
	inAll, inOne := create(leadKey, "all", ""), create(leadKey, "one", `,"groups":["finance"]`)
	kit.Equal(t, "with no groups named", inAll.ToolNames(), "[up__echo up__other]")
	kit.Equal(t, "with one", inOne.ToolNames(), "[up__echo]")
	kit.Declined(t, inAll.Call("up__echo", `{"x":1}`), "does not allow")
	kit.Declined(t, inOne.Call("up__echo", `{"pay":1}`), "does not allow")
	kit.OperateAs(t, g, leadKey, "keys_create", `{"tenant":"a","name":"x","groups":["none"]}`).HasStatus(400)

	for input, want := range map[string]string{
		`"name":"up__nobodys"`:                                         "unknown tool",
		`"name":"up__echo","arguments":{"x":1}`:                        "does not allow",
		`"name":"up__echo","arguments":{"pay":1},"groups":["finance"]`: "does not allow",
		`"name":"up__echo","arguments":{"x":1},"groups":["finance"]`:   `"structuredContent":{"x":1}`,
	} {
		kit.Contains(t, kit.OperateAs(t, g, leadKey, "tool_call", `{"tenant":"a",`+input+`}`).JSON, want)
	}
	for key, status := range map[string]int{"full": 403, "one": 200} {
		kit.OperateAs(t, g, leadKey, "tool_call", `{"tenant":"a","name":"up__echo","key":"`+key+`"}`).HasStatus(status)
		kit.OperateAs(t, g, leadKey, "keys_rotate", `{"tenant":"a","name":"`+key+`"}`).HasStatus(status)
	}
}

func TestKeyHeldToAGroupHasNothingOnceTheLastGroupIsRemoved(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{Tools: kit.Tools("echo", "other")},
		`tenants: {a: {allow: ["*"], groups: {staff: [up__echo]}}}`+kit.WithAdmin)
	do := apiFace(t, g)
	key := do.must(t, "keys_create", `{"tenant":"a","name":"held","groups":["staff"]}`).Get("key").Text()
	kit.Equal(t, "in its group", g.Connect(kit.As{Key: key}).ToolNames(), "[up__echo]")

	removal := edited(t, do, "tenants", "a", `"groups":{"staff":["up__echo"]}`, `"groups":{}`)
	do.must(t, "config_update", "%s", removal)
	kit.Equal(t, "without it", g.Connect(kit.As{Key: key}).ToolNames(), "[]")
}

func TestAuditLineOfARefusedOperationNamesTheAdmin(t *testing.T) {
	t.Parallel()
	g := startDelegated(t)
	kit.OperateAs(t, g, leadKey, "keys_create", `{"tenant":"rival","name":"x"}`).HasStatus(403)
	refusal := func() kit.JSON { return kit.Operate(t, g, "audit_recent", `{"outcome":"denied"}`).Get("lines.0") }
	kit.Eventually(t, "the refusal is in the history", func() bool { return refusal() != "" })
	kit.Equal(t, "who", refusal().Get("caller").Text(), `admin key "lead"`)
}
