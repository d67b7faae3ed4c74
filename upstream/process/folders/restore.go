package folders

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Restore writes the folder if the data directory lacks it or has it empty, and reports whether it has.
// Nothing sees the files before they have all been written.
func (o Owned) Restore(ctx context.Context, dataDir string, files Files) (bool, error) {
	if !isName(o.Server) || !isName(o.Owner) {
		return false, fmt.Errorf("%.100q is not the name of a caller's folder", o.Server+"/"+o.Owner)
	}
	place := o.Path(dataDir)
	if present, _ := os.ReadDir(place); len(present) > 0 {
		return false, nil
	}
	staging, err := Make(Callers(dataDir), ".restore-")
	if err != nil {
		return false, fmt.Errorf("%s: %w", place, err)
	}
	defer staging.Remove()
	if err := writeFolder(ctx, staging.Path, files); err != nil {
		return false, fmt.Errorf("%s: %w", place, err)
	}
	return moveEntries(staging.Path, place)
}

// moveEntries reports whether there were any. A process that is running has its grant on the folder that is in
// place, so that one is filled and not replaced.
func moveEntries(staged, place string) (bool, error) {
	entries, err := os.ReadDir(staged)
	if err != nil || len(entries) == 0 {
		return false, err
	}
	if err := os.MkdirAll(place, 0o700); err != nil {
		return false, err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(staged, entry.Name()), filepath.Join(place, entry.Name())); err != nil {
			return false, err
		}
	}
	return true, nil
}

func writeFolder(ctx context.Context, folder string, files Files) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	w := fileWriter{root: root}
	defer w.close() // a file is open only after a failure
	for file, err := range files {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := w.write(file); err != nil {
			return err
		}
	}
	return nil
}

type fileWriter struct {
	root *os.Root
	// open is the file whose next piece is awaited. It stays open, since its mode may forbid opening it again.
	open *os.File
}

func (w *fileWriter) write(file File) error {
	switch {
	case file.IsAbandoned && w.open == nil:
		return nil
	case file.IsAbandoned:
		return errors.Join(w.close(), w.root.Remove(file.Path))
	case file.SameAs != "":
		return w.root.Link(file.SameAs, file.Path)
	case file.Mode.Type() == fs.ModeDir:
		return w.root.Mkdir(file.Path, file.Mode.Perm()|0o700)
	case file.Mode.Type() == fs.ModeSymlink:
		return w.root.Symlink(string(file.Content), file.Path)
	}
	return w.writePiece(file)
}

func (w *fileWriter) writePiece(piece File) (err error) {
	if w.open == nil {
		w.open, err = w.root.OpenFile(piece.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, piece.Mode.Perm())
		if err != nil {
			return err
		}
	}
	if _, err := w.open.WriteAt(piece.Content, piece.Offset); err != nil || piece.HasMore {
		return err
	}
	if err := w.open.Truncate(piece.Offset + int64(len(piece.Content))); err != nil {
		return err
	}
	return w.close()
}

func (w *fileWriter) close() error {
	if w.open == nil {
		return nil
	}
	err := w.open.Close()
	w.open = nil
	return err
}
