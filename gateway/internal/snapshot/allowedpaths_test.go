package snapshot_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
)

func TestPackGivesTenantsNoneOfTheGatewaysFiles(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"etc", "data/callers", "tools", "share", "kept/old"} {
		check.OK(t, os.MkdirAll(filepath.Join(dir, folder), 0o700))
	}
	check.OK(t, os.Symlink("etc", filepath.Join(dir, "link")))
	check.OK(t, os.WriteFile(filepath.Join(dir, "kept/old/state.backup"), []byte(`{"gatewayBackup":2}`), 0o600))
	check.OK(t, folders.NoteBackups(filepath.Join(dir, "data"), filepath.Join(dir, "kept/old")))
	check.OK(t, folders.NoteBackups(filepath.Join(dir, "data"), filepath.Join(dir, "share"))) // it has none any more
	const tenants = "tenants: {a: {allow: ['*'], keys: [{key: " + kit.Ann + "}]}}"
	for _, c := range []struct{ pack, rest, refused string }{
		{"filesystem, allowed_paths: [../share]", tenants, ""},
		{"filesystem, allowed_paths: [.]", "", ""},
		{"filesystem, allowed_paths: [../tools], read_only: true", tenants, ""},
		{"filesystem, allowed_paths: [../tools]", tenants, "tools"},
		{"filesystem, allowed_paths: [../share, .], read_only: true", tenants, "gateway.yaml"},
		{"filesystem, allowed_paths: [../link]", tenants, "gateway.yaml"},
		{"filesystem, allowed_paths: [../data/callers]", tenants, "data"},
		{"filesystem, allowed_paths: [../kept], read_only: true", tenants, "state.backup"},
		{"media, url: 'https://media.example', allowed_paths: [.]", tenants, "gateway.yaml"},
	} {
		path := filepath.Join(dir, "etc", "gateway.yaml")
		text := fmt.Sprintf("data_dir: ../data\nmcpServers: {own: {scripts: ../tools}, files: {builtin: %s}}\n%s", c.pack, c.rest)
		check.OK(t, os.WriteFile(path, []byte(text), 0o600))
		cfg, _, err := config.Load(path, config.Options{})
		check.OK(t, err)
		if err := snapshot.Check(cfg); c.refused == "" {
			check.OK(t, err)
		} else {
			check.Contains(t, fmt.Sprint(err), "mcpServers.files.allowed_paths", c.refused+", which the gateway relies on")
		}
	}
}

func TestPackIsAReaderOfItsFolders(t *testing.T) {
	dir := t.TempDir()
	check.OK(t, os.Mkdir(filepath.Join(dir, "share"), 0o700))
	check.OK(t, os.Symlink("share", filepath.Join(dir, "link")))
	path := filepath.Join(dir, "gateway.yaml")
	text := "mcpServers: {files: {builtin: filesystem, allowed_paths: [./share]}}\ntenants: {a: {allow: [files__readFile]}}"
	check.OK(t, os.WriteFile(path, []byte(text), 0o600))
	cfg, _, err := config.Load(path, config.Options{})
	check.OK(t, err)
	for folder, want := range map[string]string{"share": "files", "share/old": "files", "link": "files", ".": "", "shared": ""} {
		check.Equal(t, "the reader of "+folder, snapshot.ReaderOf(cfg, filepath.Join(dir, folder)), want)
	}
}
