//go:build browser

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/program"
)

var editingAdmins = fmt.Sprintf(`
admin:
  access: write
  key: %q
  keys:
    - {name: lead, key: "%[1]s-lead", can: [read, config], tenants: [support]}
    - {name: auditor, key: "%[1]s-auditor", can: [read]}
`, consoleAdminKey)

// markedTool has markup in its description.
var markedTool = `{"name":"marked","description":` + kit.Quote(markup) + `,"inputSchema":{"type":"object"}}`

func TestConsoleLeadsFromAnEmptyGatewayToAFirstCall(t *testing.T) {
	onEachLayout(t, func(t *testing.T, on layout) {
		up := kit.Serve(t, kit.Mock{Tools: append([]string{markedTool}, crmTools...)})
		config := fmt.Sprintf("mcpServers: {}\nadmin: {access: write, key: %q}\n", consoleAdminKey)
		if on == prefixedReplicas {
			config += `tenants: {team: {allow: ["*"]}}` // a gateway with a public_url cannot be open
		}
		c := on.serve(t, config)
		c.browse(t, "edit-start", object{"url": up.URL()})
		equal(t, "what ran", argumentsReceived(up), []string{`{"first":true}`})
	})
}

func TestConsoleEditsAServerAndSendsItsSecretNowhereNew(t *testing.T) {
	onEachLayout(t, func(t *testing.T, on layout) {
		var leaked, renewed atomic.Bool
		other := kit.Serve(t, kit.Mock{Tools: crmTools[:2], Intercept: func(_ http.ResponseWriter, r *http.Request) bool {
			leaked.CompareAndSwap(false, r.Header.Get("X-Key") != "the-new-secret")
			renewed.Store(true)
			return false
		}})
		c := on.serve(t, editingAdmins+fmt.Sprintf(`
mcpServers:
  crm: {%s, headers: {X-Key: the-stored-secret}}
  files: {command: sh, args: [-c, "echo '<b>cannot</b> open /srv/share' >&2; exit 1"]}
tenants:
  support: {keys: [{name: helpdesk, key: %s}], allow: ["crm__*"]}
`, kit.Serve(t, kit.Mock{Kind: kit.LegacyHTTP, Tools: crmTools}), consoleTenantKey))
		c.browse(t, "edit-servers", object{"url": other.URL(), "downURL": kit.Serve(t, kit.Mock{Down: true}).URL()})
		equal(t, "the new host got the old secret, and the new", []bool{leaked.Load(), renewed.Load()}, []bool{false, true})
	})
}

func TestConsoleEditsAccessAndUndoesIt(t *testing.T) {
	onEachLayout(t, func(t *testing.T, on layout) {
		crm := kit.Serve(t, kit.Mock{Tools: crmTools})
		docs := kit.Serve(t, kit.Mock{Tools: append(kit.Tools("search"), markedTool)})
		c := on.serve(t, editingAdmins+fmt.Sprintf(`
mcpServers: {crm: {%s}, docs: {%s}, rivalserver: {%[2]s}}
tenants:
  support:
    keys: [{name: helpdesk, key: %s}]
    allow: ["crm__*", "docs__*"]
    deny: ["*__delete_*"]
    rate_limit: 600/m
    groups: {interns: ["docs__s*"]}
  rival: {allow: ["*"]}
`, crm, docs, consoleTenantKey))
		c.browse(t, "edit-access")
	})
}

// With -v this prints how long each step took.
func TestConsoleEditsAccessAmongFiftyThousandTools(t *testing.T) {
	t.Parallel()
	perServer := 500
	if program.Race() {
		perServer = 50 // the detector makes reading the lists many times slower, and finds no more in longer ones
	}
	var tools []string
	for i := range perServer {
		tools = append(tools, fmt.Sprintf(`{"name":"tool_%03d","description":"Does job %[1]d.","inputSchema":{"type":"object"}}`, i))
	}
	up := kit.Serve(t, kit.Mock{Tools: tools, Unrecorded: true})
	var servers strings.Builder
	for i := range 100 {
		fmt.Fprintf(&servers, "  s%02d: {%s, pin: 'off'}\n", i, up)
	}
	tenants := fmt.Sprintf(`tenants: {support: {keys: [{key: %s}], allow: ["*"]}}`, consoleTenantKey)
	oneGateway.serve(t, editingAdmins+"mcpServers:\n"+servers.String()+tenants).browse(t, "edit-many", object{"perServer": perServer})
}
