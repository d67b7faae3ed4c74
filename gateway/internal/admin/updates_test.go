package admin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/gateway"
	"github.com/mcpgateway/mcp-gateway/internal/store/redistest"
)

func awaitTool(t *testing.T, g *kit.Gateway, key, name string) {
	t.Helper()
	kit.Eventually(t, name+" is listed", func() bool {
		return slices.Contains(kit.Post(t, g.URL, kit.ListTools, "X-API-Key", key).Get("result.tools").Pluck("name"), name)
	})
}

func TestDryRunShowsAChangeWithoutMakingIt(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	do := apiFace(t, g)
	tried := do.must(t, "config_update", `{"section":"deny","value":["up__*","absent__*"],"dry_run":true}`)
	kit.Equal(t, "the result", []kit.JSON{tried.Get("applied"), tried.Get("value.0"), tried.Get("changed")}, `[false "up__*" ["deny"]]`)
	kit.Contains(t, tried.Get("warnings"), "matches no server")
	do.refuses(t, "timeout", "config_update", "%s", kit.With(edited(t, do, "mcpServers", "up", "{", `{"timeout":"soon",`), `"dry_run":true`))
	do.refuses(t, `an admin's update: "when"`, "config_update", "%s", edited(t, do, "tenants", "a", "{", `{"rules":[{"match":"*","action":"deny","when":"args.("}],`))
	do.refuses(t, "exactly one", "config_update", `{"section":"deny"}`)
	kit.Works(t, g.Connect(kit.As{Key: kit.Ann}))
	kit.Equal(t, "changes", do.must(t, "config_history", "{}").Get("changes"), "[]")
}

func TestStaleVersionIsRefused(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	g := kit.Start(t, "mcpServers: {up: {%s, headers: {X-Key: first}}}"+kit.WithAdmin, up)
	do := apiFace(t, g)
	version := func() kit.JSON { return do.must(t, "config_get", `{"section":"servers","name":"up"}`).Get("version") }
	const change = `{"section":"mcpServers","name":"up","version":%s,"value":{"url":%q,"headers":{"X-Key":%q}}}`
	stale := version()
	do.must(t, "config_update", change, stale, up.URL(), "second")
	do.refuses(t, "has been changed", "config_update", change, stale, up.URL(), "third")
	do.must(t, "config_update", change, version(), up.URL(), "third")
	stale = version()
	kit.MustReload(t, g, "mcpServers: {up: {%s, headers: {X-Key: first}, timeout: 1m}}"+kit.WithAdmin, up)
	do.refuses(t, "has been changed", "config_update", change, stale, up.URL(), "fourth")
}

func TestOriginOfAValueIsShownThroughRemovalAndUndo(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	do := apiFace(t, g)
	origin := func(name, want string) {
		t.Helper()
		got := do.must(t, "config_get", `{"section":"mcpServers","name":%q}`, name)
		kit.Equal(t, "the origin of "+name, strings.TrimSpace(got.Get("source").Text()+" "+string(got.Get("updated"))), want)
	}
	origin("up", "file")
	do.must(t, "config_update", "%s", edited(t, do, "mcpServers", "up", "{", `{"timeout":"1m",`))
	origin("up", `file and update ["mcpServers.up.timeout"]`)
	do.must(t, "config_update", "%s", updateServer("added", kit.Quote(up.URL())))
	origin("added", `update ["mcpServers.added"]`)
	do.must(t, "config_update", `{"section":"mcpServers","name":"up","remove":true}`)
	origin("up", `update ["mcpServers.up"]`)
	g.Connect(kit.As{Key: kit.Ann}).Call("up__echo", "{}").Fails(-32602)
	do.refuses(t, "nothing to remove", "config_update", `{"section":"mcpServers","name":"up","remove":true}`)

	do.refuses(t, "undo that first", "config_undo", `{"change":1}`)
	do.must(t, "config_undo", `{}`)
	do.must(t, "config_undo", `{"change":1}`)
	origin("up", "file")
	awaitTool(t, g, kit.Ann, "up__echo")
	do.must(t, "config_undo", `{}`)
	do.refuses(t, "has no entry", "config_get", `{"section":"mcpServers","name":"added"}`)
	do.refuses(t, "no such change", "config_undo", `{}`)
	kit.Equal(t, "undone", do.must(t, "config_history", "{}").Get("changes").Pluck("undoes")[:3], "[2 1 3]")
}

func TestLaterEditsOfTheFileStillApply(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	do := apiFace(t, g)
	inA := do.must(t, "keys_create", `{"tenant":"a","name":"ci"}`).Get("key").Text()
	inB := do.must(t, "keys_create", `{"tenant":"b","name":"ci"}`).Get("key").Text()
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", `"name":"ann"`, `"name":"ann","read_only":true`))
	kit.MustReload(t, g, kit.OneServer+`tenants: {a: {allow: ["*"]}, b: {keys: [{key: `+kit.Bob+`}], allow: ["*"]}}`+kit.WithAdmin, up)
	for key, want := range map[string]int{inA: 200, inB: 200, kit.Bob: 200, kit.Ann: 401, kit.Amy: 401} {
		kit.Equal(t, key, kit.StatusWith(t, g, key), want)
	}
}

func TestUpdateThatNoLongerFitsClosesItsEntry(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	do := apiFace(t, g)
	const hash = "$2a$04$aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	do.must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`)
	tenant := string(do.must(t, "config_get", `{"section":"tenants","name":"a"}`).Get("value"))
	withUser := kit.With(tenant, `"users":[{"name":"una","password_hash":"`+hash+`"}]`)
	change := do.must(t, "config_update", `{"section":"tenants","name":"a","value":%s}`, withUser).Get("change")
	other := do.must(t, "keys_create", `{"tenant":"b","name":"ci"}`).Get("key").Text()
	kit.MustReload(t, g, kit.OneServer+strings.Replace(kit.NamedKeys, "name: amy", "name: una", 1)+kit.WithAdmin, up)
	kit.Equal(t, "a key of the closed tenant", kit.StatusWith(t, g, kit.Amy), 401)
	kit.Equal(t, "the revoked key", kit.StatusWith(t, g, kit.Ann), 401)
	kit.Equal(t, "another tenant's key", kit.StatusWith(t, g, other), 200)
	kit.Contains(t, do.must(t, "config_list_sections", "{}").Get("skipped"), "has the name of a key")
	do.refuses(t, "is closed", "keys_create", `{"tenant":"a","name":"more"}`)
	do.must(t, "keys_create", `{"tenant":"b","name":"more"}`)

	do.must(t, "config_undo", `{"change":%s}`, change)
	more := do.must(t, "keys_create", `{"tenant":"a","name":"more"}`).Get("key").Text()
	kit.Equal(t, "after the correction", []int{kit.StatusWith(t, g, more), kit.StatusWith(t, g, kit.Amy), kit.StatusWith(t, g, kit.Ann)}, "[200 200 401]")
}

func TestLabelsThatNoLongerFitCloseTheToolsThatTheyMark(t *testing.T) {
	t.Parallel()
	labels := func(n int) string {
		var all []string
		for i := range n {
			all = append(all, fmt.Sprintf("l%d: [up__hold]", i))
		}
		return "\nlabels: {" + strings.Join(all, ", ") + "}"
	}
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin, labels(1))
	do := apiFace(t, g)
	do.must(t, "config_update", `{"section":"labels","name":"untrusted","value":["up__ask"]}`)
	kit.MustReload(t, g, kit.OneServer+kit.NamedKeys+kit.WithAdmin+labels(config.MaxLabels), up)
	kit.Equal(t, "the tools", g.Connect(kit.As{Key: kit.Ann}).ToolNames(), "[up__echo up__hold]")
	kit.Contains(t, skipped(t, do), "labels")
	do.must(t, "config_update", `{"section":"labels","name":"untrusted","reset":true}`)
	kit.Equal(t, "after a reset", g.Connect(kit.As{Key: kit.Ann}).ToolNames(), "[up__ask up__echo up__hold]")
}

func TestFileWinsWhenItGainsAStoredKey(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	do := apiFace(t, g)
	key := do.must(t, "keys_create", `{"tenant":"b","name":"ci"}`).Get("key").Text()
	narrowed := strings.Replace(kit.NamedKeys, kit.Amy, key+", allow: [up__echo]", 1)
	kit.MustReload(t, g, kit.OneServer+narrowed+kit.WithAdmin, up)
	kit.Equal(t, "its tools", g.Connect(kit.As{Key: key}).ToolNames(), "[up__echo]")
	do.must(t, "keys_revoke", `{"tenant":"a","name":"amy"}`)
	kit.Equal(t, "the revoked key", kit.StatusWith(t, g, key), 401)
}

func skipped(t *testing.T, do adminFace) kit.JSON {
	t.Helper()
	return do.must(t, "config_list_sections", "{}").Get("skipped")
}

func TestRevocationFollowsTheKeyAndNotItsName(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	do := apiFace(t, g)
	file := func(a, b string) {
		t.Helper()
		kit.MustReload(t, g, kit.OneServer+`tenants: {a: {allow: ["*"], keys: [%s]}, b: {allow: ["*"], keys: [%s]}}`+kit.WithAdmin, up, a, b)
	}
	kit.Contains(t, do.must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`).Get("warnings"), "still in the file")
	kit.Contains(t, do.must(t, "keys_list", `{}`).Get("warnings"), "still in the file")
	do.must(t, "keys_revoke", `{"tenant":"a","name":"amy"}`)
	successor := do.must(t, "keys_create", `{"tenant":"a","name":"ann"}`).Get("key").Text()
	do.refuses(t, "has been revoked", "config_update", `{"section":"tenants","name":"c","value":{"allow":[],"keys":[{"key":%q}]}}`, kit.Amy)

	file("{name: amy, key: "+kit.Bob+"}, {name: renamed, key: "+kit.Amy+"}", "{name: moved, key: "+kit.Ann+"}")
	for key, want := range map[string]int{successor: 200, kit.Bob: 200, kit.Ann: 401, kit.Amy: 401} {
		kit.Equal(t, key, kit.StatusWith(t, g, key), want)
	}
	kit.Equal(t, "skipped", skipped(t, do), "")
	do.must(t, "config_update", `{"section":"tenants","name":"a","reset":true}`)
	kit.Equal(t, "after a reset", []int{kit.StatusWith(t, g, kit.Ann), kit.StatusWith(t, g, kit.Amy)}, "[401 401]")
	file("", "")
	kit.Equal(t, "warnings", do.must(t, "keys_list", `{}`).Get("warnings"), "")
}

func TestFileWinsForGoodOnceItHasOvertakenAnUpdate(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	text := kit.Config(t, kit.OneServer+`tenants: {a: {allow: [up__hold], keys: [{key: `+kit.Ann+`}]}, b: {allow: ["*"]}}`+kit.WithAdmin, up)
	g := kit.Embed(t, gateway.Options{}, text)
	do := apiFace(t, g)
	do.must(t, "config_update", "%s", edited(t, do, "tenants", "a", "up__hold", "*"))
	key := do.must(t, "keys_create", `{"tenant":"b","name":"ci"}`).Get("key").Text()
	do.must(t, "keys_create", `{"tenant":"b","name":"second"}`)
	kit.Works(t, g.Connect(kit.As{Key: kit.Ann}))

	g.Close()
	g = kit.Embed(t, gateway.Options{}, strings.NewReplacer("up__hold", "up__ask", `, b: {allow: ["*"]}`, "").Replace(text))
	kit.Contains(t, skipped(t, apiFace(t, g)), "tenants.a.allow", "tenants.b")
	g.Close()
	g = kit.Embed(t, gateway.Options{}, text)
	do = apiFace(t, g)
	kit.Contains(t, skipped(t, do), "tenants.a.allow", "tenants.b")
	g.Connect(kit.As{Key: kit.Ann}).Call("up__echo", "{}").Fails(-32602)
	kit.Equal(t, "the former tenant's key", kit.StatusWith(t, g, key), 401)
	do.must(t, "config_undo", "{}")
	kit.Equal(t, "after an undo", kit.StatusWith(t, g, key), 401)
}

func TestReloadEndsTheKeysOfARemovedTenant(t *testing.T) {
	t.Parallel()
	up, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	key := apiFace(t, g).must(t, "keys_create", `{"tenant":"b","name":"ci"}`).Get("key").Text()
	kit.MustReload(t, g, kit.OneServer+strings.Replace(kit.NamedKeys, " b:", " c:", 1)+kit.WithAdmin, up)
	kit.MustReload(t, g, kit.OneServer+kit.NamedKeys+kit.WithAdmin, up)
	kit.Equal(t, "the key", kit.StatusWith(t, g, key), 401)
	kit.Contains(t, skipped(t, apiFace(t, g)), "tenants.b")
}

func TestAnswersToAChangeSayOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{}, strings.Replace(kit.NamedKeys, "name: amy,", "name: amy, expires: 2001-01-01,", 1), kit.WithAdmin)
	do := apiFace(t, g)
	kit.Lacks(t, do.must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`).Get("warnings"), "in the past")
	kit.Contains(t, do.must(t, "keys_create", `{"tenant":"a","name":"z","allow":["pu__*"]}`).Get("warnings"), "pu__*")
	kit.Equal(t, "warnings", do.must(t, "keys_create", `{"tenant":"a","name":"b"}`).Get("warnings"), "")

	version := do.must(t, "config_update", `{"section":"deny","value":["up__a"],"dry_run":true}`).Get("version")
	change := do.must(t, "config_update", `{"section":"deny","value":["up__a"],"version":%s}`, version).Get("change")
	for _, needless := range []string{`{"section":"max_body","reset":true}`, `{"section":"deny","value":["up__a"]}`} {
		kit.Equal(t, "applied", do.must(t, "config_update", "%s", needless).Get("applied"), "false")
	}
	do.must(t, "config_undo", "{}")
	kit.Equal(t, "what is undone", do.must(t, "config_history", "{}").Get("changes.0.undoes"), change)
}

func TestGeneratedSecretCanBeGivenAsAnOldOne(t *testing.T) {
	t.Parallel()
	text := kit.Config(t, kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	g := kit.Embed(t, gateway.Options{}, text)
	apiFace(t, g).must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`)
	g.Close()
	generated, err := os.ReadFile(filepath.Join(kit.Parse(t, text).DataDir, "secret.json"))
	if err != nil {
		t.Fatal(err)
	}
	g = kit.Embed(t, gateway.Options{}, text+fmt.Sprintf("secret: the-first-chosen-secret\nold_secrets: [%s]", kit.JSON(generated).Get("secret")))
	kit.Equal(t, "the keys", []int{kit.StatusWith(t, g, kit.Ann), kit.StatusWith(t, g, kit.Amy)}, "[401 200]")
}

func TestReplicasPutBackTheUpdatesThatRedisLoses(t *testing.T) {
	t.Parallel()
	up, redis := kit.Serve(t, kit.Mock{}), redistest.Start(t)
	start := func() *kit.Gateway { return startWithUpdatesIn(t, redis, up) }
	one, record := start(), kit.Parse(t, "secret: the-secret-of-the-replicas\nredis: "+redis.Config().URL).Redis.Prefix+"{table:updates}:all"
	apiFace(t, one).must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`)
	redis.Do("FLUSHALL")
	kit.Eventually(t, "the record is back", func() bool { return redis.Do("EXISTS", record) == int64(1) })
	redis.Do("FLUSHALL")
	two := start()
	kit.Equal(t, "the revoked key at a new replica", kit.StatusWith(t, two, kit.Ann), 401)

	// Another history of the same length takes the record's place.
	elsewhere := redistest.Start(t)
	key := apiFace(t, startWithUpdatesIn(t, elsewhere, up)).must(t, "keys_create", `{"tenant":"b","name":"ci"}`).Get("key").Text()
	redis.Do("SET", record, elsewhere.Do("GET", record))
	for _, g := range []*kit.Gateway{one, two} {
		kit.Eventually(t, "the other history's key works", func() bool { return kit.StatusWith(t, g, key) == 200 })
		kit.Equal(t, "the revoked key", kit.StatusWith(t, g, kit.Ann), 401)
	}
}

func startWithUpdatesIn(t *testing.T, redis *redistest.Server, up *kit.Upstream) *kit.Gateway {
	g := kit.Start(t, "redis: %s\nsecret: the-secret-of-the-replicas\ndrain_delay: 0s\n"+kit.OneServer+kit.NamedKeys+kit.WithAdmin, redis.Config().URL, up)
	kit.Eventually(t, "it is ready", func() bool { return kit.Get(t, g.Origin+"/readyz").Status == 200 })
	return g
}

func TestRevokedKeyLosesItsStream(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin)
	listen, _ := g.Connect(kit.As{Key: kit.Ann}).Listen(kit.WantTools)
	apiFace(t, g).must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`)
	listen.Wait().Fails(-31401)
}

func TestChangesAreAudited(t *testing.T) {
	t.Parallel()
	audit := filepath.Join(t.TempDir(), "audit.jsonl")
	_, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin, fmt.Sprintf("audit: {file: %q}", audit))
	do := apiFace(t, g)
	do.must(t, "config_update", `{"section":"deny","value":["up__a"],"dry_run":true}`)
	do.must(t, "config_update", `{"section":"deny","value":["up__a"],"by":"Olga"}`)
	do.must(t, "config_undo", `{}`)
	do.must(t, "keys_create", `{"tenant":"a","name":"ci"}`)
	do.must(t, "keys_revoke", `{"tenant":"a","name":"ci"}`)
	do.refuses(t, "only in the file", "config_update", `{"section":"admin","remove":true}`)
	g.Close()
	text, _ := os.ReadFile(audit)
	var got []string
	for line := range strings.Lines(string(text)) {
		line := kit.JSON(strings.TrimSpace(line))
		got = append(got, line.Get("action").Text()+"|"+line.Get("approver").Text()+"|"+line.Get("detail").Text()+"|"+line.Get("error").Text())
	}
	kit.Equal(t, "lines", strings.Join(got, "\n"), `config.updated|Olga (admin key)|change 1: deny|
config.undone|admin key|change 2: deny|
key.created|admin key|change 3: tenants.a.keys.ci|
key.revoked|admin key|change 4: tenants.a.keys.ci|
|||section "admin" can be changed only in the file`)
}

func TestUpdatesSurviveARestartAndANewSecret(t *testing.T) {
	t.Parallel()
	up := kit.Serve(t, kit.Mock{})
	text := kit.Config(t, kit.OneServer+kit.NamedKeys+kit.WithAdmin, up)
	const first, second = "the-first-of-two-secrets", "the-second-of-two-secrets"
	g := kit.Embed(t, gateway.Options{}, text+"secret: "+first)
	do := apiFace(t, g)
	do.must(t, "config_update", "%s", updateServer("added", fmt.Sprintf(`{"url":%q,"headers":{"X-Key":"hush"}}`, up.URL())))
	key := do.must(t, "keys_create", `{"tenant":"a","name":"ci"}`).Get("key").Text()
	do.must(t, "keys_revoke", `{"tenant":"a","name":"ann"}`)
	restart := func(secrets string) {
		g.Close()
		g = kit.Embed(t, gateway.Options{}, text+"secret: "+secrets)
	}

	// What cannot be read may revoke a key, so nobody is served.
	restart(second)
	kit.Equal(t, "the revoked key", kit.StatusWith(t, g, kit.Ann), 503)
	kit.Get(t, g.Origin+"/readyz").HasStatus(503)
	g.Connect(kit.As{Via: kit.Stdio}).Call("up__echo", "{}").Fails(-31503, "stored configuration")
	apiFace(t, g).refuses(t, "old_secrets", "config_undo", "{}")

	for _, secrets := range []string{first, second + "\nold_secrets: [" + first + "]", second} {
		restart(secrets)
		kit.Equal(t, "the revoked key", kit.StatusWith(t, g, kit.Ann), 401)
		g.Connect(kit.As{Key: key}).Call("added__echo", "{}").Result()
		kit.Equal(t, "the header", up.Await("tools/call").Header.Get("X-Key"), hush)
	}
	apiFace(t, g).must(t, "config_undo", "{}")
	kit.Equal(t, "the restored key", kit.StatusWith(t, g, kit.Ann), 200)
}

func TestUpdatesReachEveryReplica(t *testing.T) {
	t.Parallel()
	up, redis := kit.Serve(t, kit.Mock{}), redistest.Start(t)
	start := func() *kit.Gateway { return startWithUpdatesIn(t, redis, up) }
	one, two := start(), start()
	apiFace(t, one).must(t, "config_update", "%s", updateServer("added", fmt.Sprintf(`{"url":%q,"headers":{"X-Key":"hush"}}`, up.URL())))
	awaitTool(t, two, kit.Ann, "added__echo")

	// A legacy admin session goes on at another replica.
	c := one.Connect(kit.As{Path: "/admin/mcp", Key: kit.AdminKey, Revision: kit.Legacy, NoStream: true})
	c.URL = two.Origin + "/admin/mcp"
	kit.Contains(t, c.Call("keys_revoke", `{"tenant":"a","name":"ann"}`).Said(), `"change":2`)
	kit.Eventually(t, "the key is refused", func() bool { return kit.StatusWith(t, one, kit.Ann) == 401 })

	var racing []*kit.Exchange
	for i, g := range []*kit.Gateway{one, two, one, two, one, two} {
		racing = append(racing, kit.Open(t, "POST", g.Origin+"/admin/api/keys_create", fmt.Sprintf(`{"tenant":"b","name":"k%d"}`, i), "X-API-Key", kit.AdminKey))
	}
	for _, made := range racing {
		key := made.Wait().HasStatus(200).Get("key").Text()
		kit.Eventually(t, "the key works on both", func() bool { return kit.StatusWith(t, one, key) == 200 && kit.StatusWith(t, two, key) == 200 })
	}
	late := start()
	kit.Equal(t, "the revoked key at a new replica", kit.StatusWith(t, late, kit.Ann), 401)
	awaitTool(t, late, kit.Amy, "added__echo")
}
