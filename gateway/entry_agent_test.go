package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/gateway"
)

func TestGoToolIsHeldToItsCallersAgent(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, "agents: {desk: {tools: [own__*]}, wide: {tools: [own__*, up__echo]}}\n"+kit.AnnMay(`allow: ["*"]`))
	relay := func(name string, as func(context.Context) gateway.Local) gateway.Entry {
		return gateway.NewTool(gateway.Spec{Name: name}, func(ctx context.Context, in struct {
			Tool string `json:"tool"`
		}) (string, error) {
			_, err := g.CallTool(ctx, as(ctx), in.Tool, nil)
			return fmt.Sprint(cmp.Or[any](err, "ran")), nil
		})
	}
	byCaller := func(ctx context.Context) gateway.Local { return gateway.Local{Caller: gateway.CallerFrom(ctx)} }
	kit.OK(t, g.Registry().Register("own", relay("held", gateway.LocalFrom), relay("free", byCaller)))
	call := func(path, tool string) string {
		return g.Connect(kit.As{Key: kit.Ann, Path: path}).Call(tool, `{"tool":"up__echo"}`).Said()
	}

	for _, path := range []string{"/agents/desk/mcp", "/mcp?agent=desk"} {
		kit.Contains(t, call(path, "own__held"), "unknown tool")
	}
	kit.Contains(t, call("/mcp/own?agent=desk", "held"), "unknown tool")
	_, err := g.CallTool(t.Context(), gateway.LocalFrom(t.Context()), "up__echo", nil)
	failedWith(t, err, "needs an ID")
	kit.RanTimes(t, up, 0)

	kit.Equal(t, "with an agent that has the tool", call("/agents/wide/mcp", "own__held"), "ran")
	kit.Equal(t, "with no agent", call("/mcp/own", "held"), "ran")
	kit.Equal(t, "with the credential's rights alone", call("/agents/desk/mcp", "own__free"), "ran")
}
