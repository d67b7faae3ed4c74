package admin_test

import (
	"fmt"
	"strings"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/gateway"
	"github.com/mcpgateway/mcp-gateway/internal/store/redistest"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// mergedWith does to a file what an export asks of its reader.
func mergedWith(file, part *tree.Node) *tree.Node {
	if file == nil || file.Kind != tree.Mapping || part.Kind != tree.Mapping {
		return part
	}
	for _, member := range part.Children {
		file = file.With(member.Key, mergedWith(file.Child(member.Key), member))
	}
	return file
}

// committed returns a file with the YAML of an export merged into it.
func committed(t *testing.T, file string, export kit.JSON) string {
	t.Helper()
	part, problems := tree.Parse("part.yaml", []byte(export.Get("yaml").Text()))
	kit.Equal(t, "problems", len(problems), 0)
	root, _ := tree.Parse("gateway.yaml", []byte(file))
	text, err := mergedWith(root, part).YAML()
	kit.OK(t, err)
	return text
}

func TestCommittedExportLeavesNothingThatDiffers(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	file := fmt.Sprintf(`
mcpServers: {up: %q}
tenants:
  a: {keys: [{name: ann, key: %s}], allow: ["*"], deny: [up__hold], groups: {staff: [up__echo]}}`,
		up.URL(), kit.Ann) + kit.WithAdmin
	g := kit.Start(t, "%s", file)
	do := apiFace(t, g)
	do.must(t, "config_update", "%s", updateServer("up", fmt.Sprintf(`{"url":%q,"timeout":"9s"}`, up.URL())))
	do.must(t, "config_update", "%s", updateServer("manual", `{"builtin":"docs"}`))
	do.must(t, "config_update", `{"section":"deny","value":["*__drop"]}`)
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", `["up__hold"]`,
		`["up__hold","up__ask"],"daily_quota":5,"rules":[{"match":"up__x","when":"args.a == 'b: #c'\n","action":"deny","message":"null"}]`))
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", `["up__echo"]`, `{"allow":[],"read_only":true}`))
	running := do.must(t, "config_get", `{"section":"tenants","name":"a"}`).Get("value")

	export := do.must(t, "config_export", "{}")
	kit.Equal(t, "places", len(export.Get("places").Items()), 4)
	kit.Lacks(t, export.Get("yaml"), "keys", "*****")
	kit.MustReload(t, g, "%s", committed(t, file, export))

	kit.Equal(t, "the export", do.must(t, "config_export", "{}"), `{"places":[],"yaml":"","remove":[],"variables":[],"notes":[]}`)
	kit.Equal(t, "the tenant", do.must(t, "config_get", `{"section":"tenants","name":"a"}`).Get("value"), running)
	kit.Works(t, g.Connect(kit.As{Key: kit.Ann}))
}

func TestExportLosesNoSecretAndNoKey(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	do := apiFace(t, kit.Start(t, "mcpServers: {up: {%s, timeout: 9s}}"+kit.NamedKeys+kit.WithAdmin, up))
	do.must(t, "config_update", "%s", updateServer("up", fmt.Sprintf(`{"url":%q,"headers":{"X-Key":"hush"}}`, up.URL())))
	do.must(t, "config_update", `{"section":"tenants","name":"fresh","value":{"allow":["*"]}}`)
	do.must(t, "keys_create", `{"tenant":"fresh","name":"first"}`)
	do.must(t, "keys_revoke", `{"tenant":"a","name":"amy"}`)

	export := do.must(t, "config_export", "{}")
	kit.Equal(t, "yaml", export.Get("yaml").Text(), "mcpServers:\n  up:\n    headers:\n      X-Key: ${MCP_UP_HEADERS_X_KEY}\n"+
		"tenants:\n  fresh:\n    allow:\n      - '*'\n")
	kit.Equal(t, "variables", export.Get("variables"), `["MCP_UP_HEADERS_X_KEY"]`)
	kit.Equal(t, "remove", export.Get("remove"), `["mcpServers.up.timeout","tenants.a.keys.amy"]`)
	kit.Contains(t, export.Get("notes"), "fresh", "stored keys")
}

func TestCommittedSecretsAndRemovalsDisagreeWithNothing(t *testing.T) {
	t.Setenv("MCP_UP_HEADERS_X_KEY", "hush")
	t.Setenv("MCP_ADDED_HEADERS_X_KEY", "hush")
	up := kit.Serve(t, kit.Mock{})
	const servers = "mcpServers: {up: {%s}, bare: {%[1]s%s}}" + kit.NamedKeys + kit.WithAdmin
	g := kit.Start(t, servers, up, ", headers: {X-Old: old}")
	do := apiFace(t, g)
	const withSecret = `{"url":%q,"headers":{"X-Key":"hush"}}`
	t.Setenv("MCP_ADDED_URL", up.URL()+"?key=hush")
	do.must(t, "config_update", "%s", updateServer("up", fmt.Sprintf(withSecret, up.URL())))
	do.must(t, "config_update", "%s", updateServer("added", fmt.Sprintf(withSecret, up.URL()+"?key=hush")))
	do.must(t, "config_update", "%s", updateServer("bare", fmt.Sprintf(`{"url":%q,"headers":{}}`, up.URL())))
	file := committed(t, fmt.Sprintf(servers, up, ""), do.must(t, "config_export", "{}"))
	kit.Lacks(t, file, "hush")

	kit.MustReload(t, g, "%s", strings.Replace(file, "${MCP_UP_HEADERS_X_KEY}", "another", 1))
	kit.Contains(t, skipped(t, do), "mcpServers.up.headers")
	kit.MustReload(t, g, "%s", file)
	kit.Equal(t, "skipped", skipped(t, do), "")
	kit.Equal(t, "the export", do.must(t, "config_export", "{}"), `{"places":[],"yaml":"","remove":[],"variables":[],"notes":[]}`)
}

func TestEditOfACommittedExportDisagreesWithNothing(t *testing.T) {
	t.Parallel()
	file := fmt.Sprintf(kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	g := kit.Start(t, "%s", file)
	do := apiFace(t, g)
	key := addTenant(t, do, "first")[0]
	do.must(t, "config_update", `{"section":"max_body","value":"2MiB"}`)
	file = committed(t, file, do.must(t, "config_export", "{}"))
	kit.MustReload(t, g, "%s", file)

	kit.MustReload(t, g, "%s", strings.NewReplacer("up__echo", "up__ask", "2MiB", "3MiB").Replace(file))
	kit.Equal(t, "skipped", skipped(t, do), "")
	kit.Equal(t, "max_body", do.must(t, "config_get", `{"section":"max_body"}`).Get("value").Text(), "3MiB")
	kit.Equal(t, "the key", kit.StatusWith(t, g, key), 200)
}

// addTenant adds the tenant "fresh" with some stored keys, and returns those.
func addTenant(t *testing.T, do adminFace, names ...string) (keys []string) {
	t.Helper()
	do.must(t, "config_update", `{"section":"tenants","name":"fresh","value":{"allow":["up__echo"]}}`)
	for _, name := range names {
		keys = append(keys, do.must(t, "keys_create", `{"tenant":"fresh","name":%q}`, name).Get("key").Text())
	}
	return keys
}

func TestStoredKeysPassToTheFileWithTheirTenant(t *testing.T) {
	t.Parallel()
	file := kit.Config(t, kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	g := kit.Embed(t, gateway.Options{}, file)
	do := apiFace(t, g)
	keys := addTenant(t, do, "kept", "revoked")
	statuses := func() []int { return []int{kit.StatusWith(t, g, keys[0]), kit.StatusWith(t, g, keys[1])} }
	restart := func(file string) {
		g.Close()
		g = kit.Embed(t, gateway.Options{}, file)
		do = apiFace(t, g)
	}
	withTenant := committed(t, file, do.must(t, "config_export", "{}"))
	// These come while the export waits to be merged.
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "fresh", "up__echo", "up__ask"))
	do.must(t, "keys_revoke", `{"tenant":"fresh","name":"revoked"}`)

	restart(withTenant)
	kit.Equal(t, "after the commit", statuses(), "[200 401]")
	do.must(t, "config_undo", "{}")
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "fresh", `"allow":[]`, `"allow":["up__hold"]`))
	restart(strings.Replace(withTenant, "up__echo", "up__*", 1))
	kit.Equal(t, "after an undo, an update and an edit", statuses(), "[200 200]")
	restart(file)
	addTenant(t, do)
	kit.Equal(t, "in a later tenant of that name", statuses(), "[401 401]")
}

func TestCommitOfAnOlderExportGivesNothingBack(t *testing.T) {
	t.Parallel()
	file := fmt.Sprintf(kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	g := kit.Start(t, "%s", file)
	do := apiFace(t, g)
	key := addTenant(t, do, "first")[0]
	file = committed(t, file, do.must(t, "config_export", "{}"))
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "fresh", `["up__echo"]`, `["up__echo"],"deny":["up__echo"]`))

	kit.MustReload(t, g, "%s", file)
	kit.Lacks(t, kit.Post(t, g.URL, kit.ListTools, "X-API-Key", key).HasStatus(200).JSON, "up__echo")
	kit.Equal(t, "skipped", skipped(t, do), "")
	export := do.must(t, "config_export", "{}")
	kit.Equal(t, "the next export", export.Get("yaml").Text(), "tenants:\n  fresh:\n    deny:\n      - up__echo\n")

	kit.MustReload(t, g, "%s", committed(t, file, export))
	kit.Equal(t, "places", do.must(t, "config_export", "{}").Get("places"), "[]")
	kit.MustReload(t, g, "%s", file)
	kit.Works(t, g.Connect(kit.As{Key: key}))
}

func TestCommitGivesBackAnUndoneGrantOnlyIfThatWasNotExported(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	const file = "mcpServers: {up: {%s}}\ntenants: {a: {keys: [{key: %s}], allow: [up__ask%s]}}" + kit.WithAdmin
	for _, exported := range []bool{false, true} {
		g := kit.Start(t, file, up, kit.Ann, "")
		do := apiFace(t, g)
		grant := func() {
			do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", `"up__ask"`, `"up__ask","up__echo"`))
		}
		grant()
		if exported {
			do.must(t, "config_export", "{}")
		}
		do.must(t, "config_undo", "{}")
		kit.Equal(t, "the source", do.must(t, "config_get", `{"section":"tenants","name":"a"}`).Get("source").Text(), "file")

		kit.MustReload(t, g, file, up, kit.Ann, ", up__echo")
		if exported {
			kit.Lacks(t, kit.Post(t, g.URL, kit.ListTools, "X-API-Key", kit.Ann).HasStatus(200).JSON, "up__echo")
			kit.Contains(t, skipped(t, do), "tenants.a.allow", "taken that back")
			grant()
		}
		kit.Equal(t, "skipped", skipped(t, do), "")
		kit.Works(t, g.Connect(kit.As{Key: kit.Ann}))
	}
}

func TestStoredKeysDoNotPassToANamesakeOfTheirTenant(t *testing.T) {
	t.Parallel()
	file := fmt.Sprintf(kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	g := kit.Start(t, "%s", file)
	do := apiFace(t, g)
	key := addTenant(t, do, "first")[0]
	withTenant := committed(t, file, do.must(t, "config_export", "{}"))
	for _, text := range []string{strings.Replace(withTenant, "up__echo", "up__*", 1), withTenant} {
		kit.MustReload(t, g, "%s", text)
		kit.Equal(t, "the key", kit.StatusWith(t, g, key), 401)
	}
}

func TestStoredKeysWorkOnEveryReplicaWhileTheirTenantIsCommitted(t *testing.T) {
	t.Parallel()
	file := fmt.Sprintf(kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{})) +
		"\nsecret: the-secret-of-the-replicas\nredis: " + redistest.Start(t).Config().URL
	ahead, behind := kit.Start(t, "%s", file), kit.Start(t, "%s", file)
	do := apiFace(t, behind)
	keys := addTenant(t, do, "before")
	withTenant := committed(t, file, apiFace(t, ahead).must(t, "config_export", "{}"))
	allWork := func(when string) {
		for _, g := range []*kit.Gateway{ahead, behind} {
			kit.Equal(t, when, apiFace(t, g).must(t, "config_get", `{"section":"tenants","name":"fresh"}`).Get("value.keys").Pluck("name"), "[before during]")
			kit.Equal(t, when, []int{kit.StatusWith(t, g, keys[0]), kit.StatusWith(t, g, keys[1])}, "[200 200]")
		}
	}
	kit.MustReload(t, ahead, "%s", withTenant)
	keys = append(keys, do.must(t, "keys_create", `{"tenant":"fresh","name":"during"}`).Get("key").Text())
	allWork("during the rollout")
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "fresh", "up__echo", "up__ask"))
	allWork("after an update")
	kit.MustReload(t, behind, "%s", withTenant)
	allWork("after the rollout")
}

func TestHistorySaysWhatChangedAndAnUndoCanBeTriedFirst(t *testing.T) {
	t.Parallel()
	g := kit.Start(t, kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	do := apiFace(t, g)
	do.must(t, "config_update", `{"section":"deny","value":["up__ask"]}`)
	do.must(t, "config_update", `{"section":"deny","value":["up__ask","up__hold"]}`)
	do.must(t, "keys_revoke", `{"tenant":"a","name":"amy"}`)
	changes := do.must(t, "config_history", "{}").Get("changes")
	kit.Equal(t, "paths", changes.Pluck("changed.0"), "[tenants.a.keys.amy deny deny]")
	kit.Equal(t, "undoable", changes.Pluck("undoable"), "[true true false]")

	kit.Contains(t, do.must(t, "config_undo", `{"change":2,"dry_run":true,"since":"1h"}`).Get("diff"),
		`"gains":[{"server":"up","count":1,"names":["hold"]}]`, `"replay"`)
	kit.Contains(t, do.must(t, "config_undo", `{"change":3,"dry_run":true}`).Get("diff.access"),
		`"kind":"key","name":"amy"`, `"gains":[{"server":"up"`)
	kit.Equal(t, "the history", do.must(t, "config_history", "{}").Get("changes"), changes)
	kit.Post(t, g.URL, kit.ListTools, "X-API-Key", kit.Amy).HasStatus(401)
}
