package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/gateway"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

func newTools() *cobra.Command {
	cmd := &cobra.Command{Use: "tools", Short: "List the tools", Args: noArguments}
	o := newOneShot(cmd)
	o.noSecrets = noSecretsFlag(cmd)
	groups := cmd.Flags().StringArray("group", nil, "as a member of this group of the tenant; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*groups) > 0 {
			if o.as.Tenant == "" {
				return errors.New("--group needs the --tenant that has the group")
			}
			o.as.Caller = auth.Local(o.as.Tenant)
			o.as.Caller.Grant.Groups = *groups
		}
		g, err := o.start(cmd.Context(), "")
		if err != nil {
			return err
		}
		defer g.Close()
		if err := checkGroups(g, o.as.Tenant, *groups); err != nil {
			return err
		}
		if err := reportMissing(g); err != nil {
			return err
		}
		tools, err := listTools(cmd.Context(), g, o.as)
		if err != nil {
			return err
		}
		if o.json {
			fmt.Println(wire.Object().Set("tools", wire.Array(tools...)))
			return nil
		}
		return printTools(tools)
	}
	return cmd
}

// checkGroups refuses a group that the tenant does not name, which is likelier a slip than meant.
func checkGroups(g *gateway.Gateway, tenant string, groups []string) error {
	for _, group := range groups {
		if !g.HasGroup(tenant, group) {
			return fmt.Errorf("tenant %q has no group %q", tenant, group)
		}
	}
	return nil
}

func listTools(ctx context.Context, g *gateway.Gateway, as gateway.Local) (tools []*wire.Value, err error) {
	params := wire.Object()
	for {
		text, err := g.Request(ctx, as, wire.Kinds[wire.Tools].List, params.Bytes())
		if err != nil {
			return nil, err
		}
		page := wire.Raw(text)
		for tool := range page.Get("tools").All() {
			tools = append(tools, tool)
		}
		if page.Get("nextCursor") == nil {
			return tools, nil
		}
		params.Set("cursor", page.Get("nextCursor"))
	}
}

func printTools(tools []*wire.Value) error {
	const width = 80
	table := newTable(os.Stdout)
	_, _ = fmt.Fprintln(table, "TOOL\tDESCRIPTION") // Flush reports a failure
	for _, tool := range tools {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(tool.Get("description").Text()), "\n")
		summary := clip.Characters(printable(firstLine), width)
		_, _ = fmt.Fprintf(table, "%s\t%s\n", printable(tool.Get("name").Text()), summary)
	}
	return table.Flush()
}
