package gateway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
)

func TestOneCallersScriptsLeaveRoomForAColleague(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, body := range map[string]string{"hold.js": "mcp.up__hold()", "quick.js": "'quick'"} {
		kit.OK(t, os.WriteFile(filepath.Join(dir, name), []byte("export default () => "+body), 0o600))
	}
	tenants := strings.ReplaceAll(kit.TwoTenants, `allow: ["*"]`, `allow: ["*"], code_mode: progressive`)
	up := kit.Serve(t, kit.Mock{})
	g := kit.Start(t, "mcpServers: {up: {%s}, js: {scripts: %q}}%s", up, dir, tenants)
	ann, amy := g.Connect(kit.As{Key: kit.Ann}), g.Connect(kit.As{Key: kit.Amy})

	// Each calls a script tool, so that the runs within scripts are shared too. The refusal of the ninth shows that
	// the other eight have arrived.
	const runs = 8
	answers := make(chan string, runs+1)
	for range runs + 1 {
		go func() {
			answers <- fmt.Sprint(kit.Scripted(ann, "await Promise.all([mcp.js__hold(), mcp.js__hold()])"))
		}()
	}
	kit.Contains(t, kit.Receive(t, answers, "a refusal"), "too many scripts")
	var held []*kit.Call
	for range runs {
		held = append(held, up.Held())
	}

	got := kit.Scripted(amy, "(await mcp.js__quick()).content[0].text")
	kit.Contains(t, got, `"result":"quick"`)

	for _, call := range held {
		call.Reply(kit.Done)
	}
	for range 2*runs - len(held) {
		up.Held().Reply(kit.Done)
	}
	for range runs {
		kit.Contains(t, kit.Receive(t, answers, "an answer"), `"ok":true`)
	}
}
