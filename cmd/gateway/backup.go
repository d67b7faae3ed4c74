package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/stored"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
)

// standardStream in place of a file's name means standard input or output.
const standardStream = "-"

// errLeftOut says that the store was saved or restored, but not all of the callers' folders.
const errLeftOut exitStatus = 2

// omissions counts the files and folders that a command has left out.
type omissions int

func (o *omissions) add(err error) {
	*o++
	fmt.Fprintln(os.Stderr, "Left out:", printable(err.Error()))
}

// exit ends a command that has otherwise succeeded. done is what it has done to the store.
func (o *omissions) exit(done string) error {
	if *o == 0 {
		return nil
	}
	fmt.Fprintf(os.Stderr, "The store is %s, but the callers' folders lack what is named above.\n", done)
	return errLeftOut
}

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the keys, revocations, updates, pins, accounts, quotas and callers' folders",
		Long: `Save all of the gateway's state that must last. The gateway may be running. FILE may be "-" for standard output.

The file holds the secret that the gateway has generated, if any, so only its owner can read it.
If something in the callers' folders cannot be saved, the rest is. The command then names it, and exits with 2.`,
		Args: cobra.ExactArgs(1),
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := load(*path, config.Options{NoListener: true})
		if err != nil {
			return err
		}
		place := placeOf(args[0])
		if err := stored.CheckPlace(cfg, place); err != nil {
			return err
		}
		backup, err := stored.Take(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		// No server can read the place now, and a data directory that cannot be written is no reason to have no backup.
		if err := notePlace(cfg, place); err != nil {
			fmt.Fprintf(os.Stderr, "Never grant the backup's folder to a server; it could not be noted: %v\n", err)
		}
		var left omissions
		if args[0] == standardStream {
			err = backup.Write(cmd.Context(), os.Stdout, left.add)
		} else {
			err = saveBackup(cmd.Context(), cfg, backup, args[0], &left)
		}
		if err != nil {
			return err
		}
		return left.exit("saved")
	}
	return cmd
}

func saveBackup(ctx context.Context, cfg *config.Config, backup *stored.Backup, path string, left *omissions) error {
	kept, err := backup.WriteFile(ctx, path, left.add)
	if kept {
		fmt.Printf("The earlier backup lacks nothing, and is kept as %s.\n", path+stored.WholeSuffix)
	}
	if err != nil {
		return err
	}
	fmt.Printf("Saved %s to %s.\n", count(len(backup.State.Records), "record"), path)
	if cfg.Secret != "" {
		fmt.Println(`Restoring it needs the configuration's "secret", which is not in the file.`)
	}
	return nil
}

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Add a backup to the embedded store or Redis",
		Long: `Add a backup to the store that the configuration names. The gateway may be running. FILE may be "-" for standard input.

A key that the store knows to be revoked stays revoked.
The store is restored whole or not at all, and then so is each caller's folder.
If a folder cannot be restored, the command says so, and exits with 2.`,
		Args: cobra.ExactArgs(1),
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := load(*path, config.Options{NoListener: true})
		if err != nil {
			return err
		}
		file := os.Stdin
		if args[0] != standardStream {
			if file, err = os.Open(args[0]); err != nil {
				return err
			}
			defer file.Close()
		}
		backup, err := stored.Read(file)
		if err != nil {
			return fmt.Errorf("%s was not restored: %w", args[0], err)
		}
		report, err := backup.Restore(cmd.Context(), cfg)
		if err != nil {
			return fmt.Errorf("%s was not restored: %w", args[0], err)
		}
		taken := backup.Created.Format(time.RFC3339)
		fmt.Printf("Restored the backup of %s: %s written.\n", taken, count(report.Written, "record"))
		if report.Unreadable > 0 {
			fmt.Printf("Left out: %s under a secret that is not in \"old_secrets\". Add it there, and restore again.\n",
				count(report.Unreadable, "upstream account"))
		}
		for _, update := range report.Skipped {
			fmt.Printf("The store has a later change of %s, and keeps that.\n", printable(update))
		}
		return restoreFolders(cmd.Context(), cfg, backup)
	}
	return cmd
}

func restoreFolders(ctx context.Context, cfg *config.Config, backup *stored.Backup) error {
	var left omissions
	report, err := backup.RestoreFolders(ctx, cfg, left.add)
	if report.Restored > 0 {
		fmt.Printf("Restored %s of callers.\n", count(report.Restored, "folder"))
	}
	if err != nil {
		left.add(fmt.Errorf("the rest of the backup's folders: %w", err))
	}
	if report.Lacking > 0 {
		left.add(fmt.Errorf(`%s that "gateway backup" named as left out`, count(report.Lacking, "path")))
	}
	return left.exit("restored")
}

// placeOf returns the path that a backup is written to. That of standard output is known on Linux.
func placeOf(name string) string {
	if name == standardStream {
		name, _ = filepath.EvalSymlinks("/proc/self/fd/1") // a pipe has none
	}
	return name
}

// notePlace keeps a backup from a server that is granted its folder later.
func notePlace(cfg *config.Config, place string) error {
	if info, err := os.Stat(place); place == "" || err == nil && !info.Mode().IsRegular() {
		return nil // it is a pipe or a device
	}
	folder, err := filepath.Abs(filepath.Dir(place))
	if err != nil {
		return err
	}
	dataDir, err := store.Dir(cfg.DataDir, cfg.Path)
	if err != nil {
		return err
	}
	return folders.NoteBackups(dataDir, folder)
}
