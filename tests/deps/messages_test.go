package deps

import (
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Package wire takes a few keys in one object, and only such as could name a field. A map would work until a user
// chose a name with a dash, or had many.
func TestNoMessageHoldsAMap(t *testing.T) {
	found := map[string]bool{}
	for _, message := range messageTypes(t) {
		if !found[message.String()] {
			found[message.String()] = true
			for _, place := range mapsIn(message, message.String(), nil) {
				t.Errorf("%s is a map", place)
			}
		}
	}
	// One of each way in which messageTypes finds them.
	for _, want := range []string{"lazaret/lazaret-launch/internal/order.Order", "lazaret/internal/proto/routerkeeper.Setup"} {
		if !found[want] {
			t.Errorf("%s was not looked at", want)
		}
	}
}

func TestAMapIsFoundAtAnyDepth(t *testing.T) {
	const source = "package p; type Set map[string]bool; type Inner struct { Set Set; Next *Inner }\n" +
		"type Message struct { List []*Inner; private Set; Omitted Set `json:\"-\"` }"
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	p, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := mapsIn(p.Scope().Lookup("Message").Type(), "Message", nil); !slices.Equal(got, []string{"Message.List.Set"}) {
		t.Errorf("got %q", got)
	}
}

// mapsIn names the maps that package json would write for a value of this type. within holds the types around it.
func mapsIn(value types.Type, place string, within []types.Type) (places []string) {
	writesItself := func(method string) bool {
		found, _, _ := types.LookupFieldOrMethod(value, true, nil, method)
		return found != nil
	}
	if slices.Contains(within, value) || writesItself("MarshalJSON") || writesItself("MarshalText") {
		return nil
	}
	within = append(within, value)
	switch shape := value.Underlying().(type) {
	case *types.Map:
		return []string{place}
	case interface{ Elem() types.Type }:
		return mapsIn(shape.Elem(), place, within)
	case *types.Struct:
		for i := range shape.NumFields() {
			field := shape.Field(i)
			if (field.Exported() || field.Embedded()) && reflect.StructTag(shape.Tag(i)).Get("json") != "-" {
				places = append(places, mapsIn(field.Type(), place+"."+field.Name(), within)...)
			}
		}
	}
	return places
}

// messageTypes returns every type that a package under proto declares, and every one that a channel is made for.
func messageTypes(t *testing.T) (messages []types.Type) {
	carriers := []string{
		"lazaret/internal/proto/wire", "lazaret/lazaret-launch/internal/helper", "lazaret/lazaret-launch/internal/helper/child",
	}
	files, exports := token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})}
	listing := json.NewDecoder(strings.NewReader(
		goTool(t, nil, "list", "-deps", "-export", "-json=ImportPath,Export,Dir,GoFiles", "./lazaret-...")))
	for listing.More() { // each package comes after those that it imports
		var listed struct {
			ImportPath, Export, Dir string
			GoFiles                 []string
		}
		if err := listing.Decode(&listed); err != nil {
			t.Fatal(err)
		}
		exports[listed.ImportPath] = listed.Export
		if !strings.HasPrefix(listed.ImportPath, "lazaret/") {
			continue
		}
		var parsed []*ast.File
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			parsed = append(parsed, file)
		}
		info := types.Info{Instances: map[*ast.Ident]types.Instance{}, Uses: map[*ast.Ident]types.Object{}}
		checked, err := config.Check(listed.ImportPath, files, parsed, &info)
		if err != nil {
			t.Fatal(err)
		}
		for name, instance := range info.Instances {
			if slices.Contains(carriers, info.Uses[name].Pkg().Path()) {
				messages = slices.AppendSeq(messages, instance.TypeArgs.Types())
			}
		}
		for _, name := range checked.Scope().Names() {
			declared, isType := checked.Scope().Lookup(name).(*types.TypeName)
			if isType && strings.Contains(listed.ImportPath, "/proto/") {
				messages = append(messages, declared.Type())
			}
		}
	}
	return messages
}
