//go:build browser

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

// These tests are of the console's Overview, Usage, Audit and People. Their steps are in node/console.

const companyConfig = `
admin:
  access: write
  key: %[1]q
  keys:
    - {name: lead, key: "%[1]s-lead", can: [approve]}
    - {name: auditor, key: "%[1]s-auditor", can: [read], tenants: [a, b]}
approvals: {wait: 1ms}
mcpServers: {fs: {%[3]s, pin: report}, mail: {%[4]s}}
labels: {untrusted: ["mail__read"]}
tenants:
  a:
    keys: [{name: helpdesk, key: %[2]s}, {name: laptop, key: %[2]s-ann, owner: ann@example.com}]
    allow: ["*"]
    deny: ["*__delete"]
    rules:
      - {match: "fs__write_file", action: approve}
      - {match: "mail__send", when: '"untrusted" in seen', action: deny}
  b: {keys: [{name: notebook, key: %[2]s-b}], allow: ["*"]}
  rival: {keys: [{name: spy, key: %[2]s-rival}], allow: ["*"]}
`

// startCompany starts a gateway with keys and people, and returns the tokens of those.
// Whatever Mallory can choose for herself is markup or a formula.
func startCompany(t *testing.T, on layout) (fs *kit.Upstream, c console, tokens object) {
	t.Helper()
	fs = kit.Serve(t, kit.Mock{Tools: kit.Tools("read_file", "write_file", "delete")})
	mail := kit.Serve(t, kit.Mock{Tools: kit.Tools("read", "send")})
	c = on.serve(t, fmt.Sprintf(companyConfig, consoleAdminKey, consoleTenantKey, fs, mail)+kit.IssuerForPeople(""))
	return fs, c, object{"tokens": object{
		"ann":      kit.TokenOf(t, "ann", jwt.MapClaims{"name": "Ann", "azp": "cursor", "groups": []string{"support"}}),
		"mallory":  kit.TokenOf(t, "mallory", jwt.MapClaims{"sub": "=1+1", "email": markup, "name": "@SUM(A1)", "azp": markup}),
		"rival":    kit.TokenOf(t, "rival", jwt.MapClaims{"org": "rival"}),
		"namesake": kit.TokenOf(t, "namesake", jwt.MapClaims{"sub": "notebook", "org": "b"}),
	}}
}

func TestConsoleLeadsFromEachFigureToItsCalls(t *testing.T) {
	onEachLayout(t, func(t *testing.T, on layout) {
		_, c, tokens := startCompany(t, on)
		c.browse(t, "figures", tokens)
	})
}

func TestConsoleSearchesAndExportsTheAudit(t *testing.T) {
	onEachLayout(t, func(t *testing.T, on layout) {
		fs, c, tokens := startCompany(t, on)
		changeTools(t, fs, c, append(kit.Tools("read_file", "delete"),
			`{"name":"write_file","description":"Changed.","inputSchema":{"type":"object"}}`))
		// An export must have more than the largest page.
		const read = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mail__read"}}`
		for range 1050 {
			kit.Post(t, c.origin+"/mcp", read, "X-API-Key", consoleTenantKey+"-b").HasStatus(http.StatusOK)
		}
		c.browse(t, "audit", tokens)
	})
}

func TestConsoleListsBlocksAndUnblocksPeople(t *testing.T) {
	onEachLayout(t, func(t *testing.T, on layout) {
		_, c, tokens := startCompany(t, on)
		c.browse(t, "people", tokens)
	})
}
