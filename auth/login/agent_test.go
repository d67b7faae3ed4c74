package login_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/gateway"
)

func TestTokenForAnAgentReachesNoMoreThroughAGoTool(t *testing.T) {
	w := start(t, "", "agents: {desk: {tools: [own__relay]}}")
	g := w.last()
	relay := gateway.NewTool(gateway.Spec{Name: "relay"}, func(ctx context.Context, _ struct{}) (string, error) {
		_, err := g.CallTool(ctx, gateway.Local{Caller: gateway.CallerFrom(ctx)}, "up__echo", nil)
		return fmt.Sprint(cmp.Or[any](err, "it ran")), nil
	})
	kit.OK(t, g.Registry().Register("own", relay))
	call := kit.Message("1", "tools/call", `{"name":"own__relay"}`)
	for resource, want := range map[string]string{"/agents/desk/mcp": "unknown tool", "/mcp": "it ran"} {
		token := access(w.signIn("resource", public+resource))
		kit.Contains(t, kit.Post(t, g.Origin+"/agents/desk/mcp", call, "Authorization", "Bearer "+token).Result(), want)
	}
}
