package admin_test

import (
	"fmt"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/postgres"
)

func TestDryRunOfADelegatedAdminTellsOnlyOfTheirTenant(t *testing.T) {
	t.Parallel()
	g := kit.Start(t, delegated, kit.Serve(t, kit.Mock{}), kit.Serve(t, kit.Mock{Down: true}))
	for _, key := range []string{kit.Ann, kit.Bob} {
		g.Connect(kit.As{Key: key}).Call("up__echo", "{}").Result()
	}
	value := kit.OperateAs(t, g, leadKey, "config_get", `{"section":"tenants","name":"a"}`).Get("value")
	narrowed := `{"section":"tenants","name":"a","dry_run":true,"since":"1h","value":` +
		kit.With(string(value), `"read_only":true`) + "}"

	answer := kit.OperateAs(t, g, leadKey, "config_update", narrowed).HasStatus(200).JSON
	kit.Lacks(t, answer, "rival")
	kit.Contains(t, answer.Get("diff.access"), `{"tenant":"a","kind":"agent","name":"helper"}`, `"names":["ask","echo","hold"]`)
	kit.Equal(t, "refused of all", []int{answer.Get("diff.replay.refused").Int(), answer.Get("diff.replay.calls").Int()}, "[1 1]")
	kit.Equal(t, "complete", answer.Get("diff.complete"), "true")
	kit.Contains(t, kit.OperateAs(t, g, "admin-key-that-can-config", "config_update", narrowed).HasStatus(403).JSON, "read")
	g.Connect(kit.As{Key: kit.Ann}).Call("up__echo", "{}").Result()
}

func TestDryRunConnectsToNoNewServerAndSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	added := kit.Serve(t, kit.Mock{})
	g := kit.Start(t, kit.OneServer+kit.NamedKeys+kit.WithAdmin, kit.Serve(t, kit.Mock{}))
	dryRun := func(name, value string) kit.JSON {
		input := `{"section":"mcpServers","dry_run":true,"name":"` + name + `","value":` + value + "}"
		return kit.Operate(t, g, "config_update", input).HasStatus(200).Get("diff")
	}
	report := dryRun("added", kit.Quote(added.URL()))
	kit.Contains(t, report, `"changed":true,"complete":false`, `"server":"added"`, `{"tenant":"b","kind":"tenant"}`)
	kit.Equal(t, "requests", len(added.Received("server/discover")), 0)
	kit.Contains(t, dryRun("up", "null"), `"complete":true`, `"loses":[{"server":"up","count":3,"all":true`)
}

func TestDryRunGoesOnWithoutTheHistoryAndSaysSo(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	_, g := kit.Front(t, kit.Mock{}, kit.NamedKeys, kit.WithAdmin, "\nhistory: {url: "+kit.Quote(database.NewDatabase(t))+"}")
	database.Stop()
	const change = `{"section":"deny","value":["up__ask"],"dry_run":true,"since":"%s"}`
	result := apiFace(t, g).must(t, "config_update", change, "7d")
	kit.Contains(t, result.Get("not_replayed"), "history")
	kit.Contains(t, result.Get("diff"), `"complete":false`, `"names":["ask"]`)
	kit.Operate(t, g, "config_update", fmt.Sprintf(change, "soon")).HasStatus(400)
}

func TestChangeThatLeavesATenantNoGroupOrScopeWarns(t *testing.T) {
	t.Parallel()
	_, g := kit.Front(t, kit.Mock{}, `tenants: {a: {allow: ["*"]}}`, kit.WithAdmin)
	do := apiFace(t, g)
	for _, kind := range []string{"group", "scope"} {
		set := func(grants string) kit.JSON {
			const update = `{"section":"tenants","name":"a","value":{"allow":["*"],"%ss":{%s}}}`
			return do.must(t, "config_update", update, kind, grants).Get("warnings")
		}
		warning := "is left with no " + kind
		kit.Lacks(t, set(`"x":["up__ask"],"y":["up__echo"]`), warning)
		kit.Contains(t, do.must(t, "config_undo", `{"dry_run":true}`).Get("warnings"), warning)
		kit.Lacks(t, set(`"x":["up__ask"]`), warning)
		kit.Contains(t, set(""), warning)
	}
}
