package admin_test

import (
	"testing"

	"github.com/golang-jwt/jwt/v5"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

func TestUsageTellsApartCallersOfOneName(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin, kit.IssuerForPeople(""))
	do := apiFace(t, g)
	tokenIn := func(tenant string) string {
		return kit.TokenOf(t, "of-"+tenant, jwt.MapClaims{"sub": "ann", "org": tenant})
	}
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up__echo"}}`
	for credential, calls := range map[string]int{kit.Ann: 3, tokenIn("a"): 2, tokenIn("b"): 1} {
		for range calls {
			kit.Post(t, g.URL, call, "Authorization", "Bearer "+credential).HasStatus(200)
		}
	}
	var rows kit.JSON
	kit.Eventually(t, "the person is known", func() bool {
		rows = do.must(t, "usage", `{"by":"caller"}`).Get("rows")
		return rows.Get("1.email") != ""
	})
	kit.Equal(t, "names", rows.Pluck("name"), "[ann ann ann]")
	kit.Equal(t, "kinds", rows.Pluck("kind"), "[key token token]")
	kit.Equal(t, "tenants", rows.Pluck("tenant"), "[a a b]")
	kit.Equal(t, "the key's email", rows.Get("0.email"), "")
	for _, row := range rows.Items() {
		lines := do.must(t, "audit_recent", `{"calls":true,"caller":"ann","tenant":%s,"caller_kind":%s,"issuer":%q}`,
			row.Get("tenant"), row.Get("kind"), row.Get("issuer").Text()).Get("lines")
		kit.Equal(t, "lines", len(lines.Items()), row.Get("calls").Int())
	}
}
