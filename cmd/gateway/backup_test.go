package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/internal/store/redistest"
)

// backedUp has a key in the file, pinned tools and a daily quota.
const backedUp = "mcpServers: {up: {%s, pin: enforce}}\nadmin: {access: write, key: " + operatorKey + "}\n" +
	"tenants: {a: {keys: [{name: ann, key: " + key + `}], allow: ["*"], daily_quota: 3}}` + "\n"

// eachStore returns, by name, the lines of a config that pick a new, empty store.
var eachStore = map[string]func(t *testing.T) string{
	"embedded": func(*testing.T) string { return "" },
	"redis": func(t *testing.T) string {
		return "redis: " + redistest.Start(t).Config().URL + "\nsecret: the-secret-of-the-replicas\n"
	},
}

func createKey(t *testing.T, path, name string) string {
	t.Helper()
	return strings.TrimSpace(printed(t, "keys", "create", "a", name, "--config", path))
}

func keyStatus(t *testing.T, origin, key string) int {
	t.Helper()
	return kit.Post(t, origin+"/mcp", kit.Message("1", "tools/list", ""), "X-API-Key", key).Status
}

func (p *program) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.exits(0)
}

func TestBackupOfARunningGatewayRestoresIntoEitherStore(t *testing.T) {
	t.Parallel()
	for _, move := range [][2]string{{"embedded", "embedded"}, {"embedded", "redis"}, {"redis", "embedded"}, {"redis", "redis"}} {
		t.Run(move[0]+" to "+move[1], func(t *testing.T) {
			t.Parallel()
			up := kit.Serve(t, kit.Mock{Kind: kit.LegacyHTTP, Tools: kit.Tools("echo")})
			source := writeConfig(t, backedUp+"%s", up, eachStore[move[0]](t))
			_, origin := serving(t, source)
			kept, revoked := createKey(t, source, "kept"), createKey(t, source, "revoked")
			printed(t, "keys", "revoke", "a", "revoked", "--config", source)
			printed(t, "keys", "revoke", "a", "ann", "--config", source)
			for range 2 {
				kit.Dial(t, origin, kit.As{Key: kept}).Call("up__echo", "{}").Result()
			}

			file := filepath.Join(t.TempDir(), "backup")
			printed(t, "backup", file, "--config", source)
			info, err := os.Stat(file)
			must(t, err)
			kit.Equal(t, "the file's mode", info.Mode().Perm(), os.FileMode(0o600))

			settings := eachStore[move[1]](t)
			if move == [2]string{"redis", "embedded"} {
				// The source's secret is in its config, and not in the backup.
				without := command(t, "restore", file, "--config", writeConfig(t, backedUp, up)).start().exits(1)
				kit.Contains(t, without.stderr.String(), "was not restored", "old_secrets")
				settings = "secret: another-secret-altogether\nold_secrets: [the-secret-of-the-replicas]\n"
			}
			target := writeConfig(t, backedUp+"%s", up, settings)
			kit.Contains(t, printed(t, "restore", file, "--config", target), "Restored")
			kit.Contains(t, printed(t, "restore", file, "--config", target), "0 records written")

			up.SetTools(kit.Tools("echo", "planted"))
			_, origin = serving(t, target)
			kit.Equal(t, "a revoked key", keyStatus(t, origin, revoked), 401)
			kit.Equal(t, "the file's revoked key", keyStatus(t, origin, key), 401)
			c := kit.Dial(t, origin, kit.As{Key: kept})
			kit.Equal(t, "the pinned tools", c.ToolNames(), "[up__echo]")
			c.Call("up__echo", "{}").Result()
			c.Call("up__echo", "{}").HasStatus(429)
		})
	}
}

func TestRestoreUndoesNoLaterRevocationAndRevivesNoApproval(t *testing.T) {
	t.Parallel()
	for name, newStore := range eachStore {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := kit.Serve(t, kit.Mock{})
			path := writeConfig(t, gated+"\n%s", up, newStore(t))
			p, origin := serving(t, path)
			early := createKey(t, path, "early")
			c := kit.Dial(t, origin, kit.As{Key: key})
			printed(t, "approvals", "approve", approvalID(c.Call("up__echo", "{}")), "--config", path)
			backup := printed(t, "backup", "-", "--config", path)

			kit.Equal(t, "the approved call", c.Call("up__echo", "{}").Said(), "echo")
			printed(t, "keys", "revoke", "a", "early", "--config", path)
			late := createKey(t, path, "late")
			restore := command(t, "restore", "-", "--config", path)
			restore.Stdin = strings.NewReader(backup)
			restore.start().exits(0)

			for range 2 {
				kit.Equal(t, "the key revoked since", keyStatus(t, origin, early), 401)
				kit.Equal(t, "the key made since", keyStatus(t, origin, late), 200)
				kit.Contains(t, kit.Dial(t, origin, kit.As{Key: key}).Call("up__echo", "{}").Said(), "pending approval")
				p.stop()
				p, origin = serving(t, path)
			}
			kit.Equal(t, "calls that ran", len(up.Received("tools/call")), 1)
		})
	}
}

func gzipped(t *testing.T, text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(text))
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

func TestBadBackupChangesNothing(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	source := writeConfig(t, backedUp, up)
	serving(t, source)
	createKey(t, source, "kept")
	good := []byte(printed(t, "backup", "-", "--config", source))
	flipped := bytes.Clone(good)
	flipped[len(flipped)/2] ^= 1

	for name, bad := range map[string]struct {
		content []byte
		says    string
	}{
		"empty":           {nil, "not a file that"},
		"a config":        {[]byte("tenants: {}\n"), "not a file that"},
		"other JSON":      {gzipped(t, `{"records":[]}`), "not a file that"},
		"cut in half":     {good[:len(good)/2], "damaged or incomplete"},
		"its end is gone": {good[:len(good)-1], "damaged or incomplete"},
		"one bit differs": {flipped, "damaged or incomplete"},
		"a later format":  {gzipped(t, `{"gatewayBackup":3,"state":[]}`), "later release"},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		target := filepath.Join(t.TempDir(), "gateway.yaml")
		overwrite(t, target, "data_dir: "+dir)
		file := filepath.Join(t.TempDir(), "backup")
		must(t, os.WriteFile(file, bad.content, 0o600))
		kit.Contains(t, command(t, "restore", file, "--config", target).start().exits(1).stderr.String(), file, bad.says)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the data directory was made", name)
		}
	}
}

func TestBackupReplacesOnlyABackup(t *testing.T) {
	t.Parallel()
	path := writeConfig(t, "")
	before, err := os.ReadFile(path)
	must(t, err)
	kit.Contains(t, command(t, "backup", path, "--config", path).start().exits(1).stderr.String(), "left alone")
	after, err := os.ReadFile(path)
	must(t, err)
	kit.Equal(t, "the config", string(after), string(before))

	file := filepath.Join(t.TempDir(), "backup")
	for range 2 {
		kit.Contains(t, printed(t, "backup", file, "--config", path), "Saved")
	}
}

func TestRestoreRepairsADamagedStore(t *testing.T) {
	t.Parallel()
	path := writeConfig(t, backedUp, kit.Serve(t, kit.Mock{}))
	p, _ := serving(t, path)
	kept := createKey(t, path, "kept")
	printed(t, "keys", "revoke", "a", "ann", "--config", path)
	file := filepath.Join(t.TempDir(), "backup")
	printed(t, "backup", file, "--config", path)
	p.stop()

	cfg, _, err := config.Load(path, config.Options{})
	must(t, err)
	must(t, os.Truncate(filepath.Join(cfg.DataDir, "store.db"), 0))
	kit.Contains(t, command(t, "serve", "--config", path).start().exits(1).stderr.String(), "store.db", "gateway restore")
	command(t, "backup", file, "--config", path).start().exits(1) // or it would replace the good backup

	printed(t, "restore", file, "--config", path)
	_, origin := serving(t, path)
	kit.Equal(t, "the stored key", keyStatus(t, origin, kept), 200)
	kit.Equal(t, "the revoked key", keyStatus(t, origin, key), 401)
}
