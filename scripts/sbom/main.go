// Command sbom writes a CycloneDX bill and the licence notices of the modules that were linked into binaries:
//
//	sbom VERSION OUT_DIR BINARY...
//
// It fails on a module whose licence it does not know to be permissive.
package main

import (
	"cmp"
	"debug/buildinfo"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
)

type component struct {
	Type     string    `json:"type"`
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	PURL     string    `json:"purl,omitzero"`
	Licences []licence `json:"licenses,omitempty"`
}

type licence struct {
	Expression string `json:"expression"`
}

// licences are told by words of their own, the more particular first.
var licences = [][2]string{
	{"MIT", "Permission is hereby granted, free of charge"},
	{"Apache-2.0", "Apache License"},
	{"BSD-3-Clause", "endorse or promote products"},
	{"BSD-2-Clause", "Redistribution and use in source and binary forms"},
	{"ISC", "for any purpose with or without fee"},
}

var noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents|sqlite-license)`)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func goSays(args ...string) string {
	return strings.TrimSpace(string(must(exec.Command("go", args...).Output())))
}

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: sbom VERSION OUT_DIR BINARY...")
	}
	versions := map[string]string{}
	for _, binary := range os.Args[3:] {
		info := must(buildinfo.ReadFile(binary))
		versions["stdlib"] = info.GoVersion
		for _, m := range info.Deps {
			versions[m.Path] = m.Version
		}
	}
	var all []component
	var notices []byte
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		text := noticesOf(name)
		words := strings.Join(strings.Fields(text), " ")
		known := slices.IndexFunc(licences, func(l [2]string) bool { return strings.Contains(words, l[1]) })
		if known < 0 {
			log.Fatalf("%s has no licence that is known to be permissive", name)
		}
		all = append(all, component{
			"library", name, versions[name], "pkg:golang/" + name + "@" + versions[name], []licence{{licences[known][0]}},
		})
		notices = fmt.Appendf(notices, "==== %s %s ====\n\n%s\n", name, versions[name], text)
	}
	bill := fmt.Appendf(nil, `{"bomFormat":"CycloneDX","specVersion":"1.5","version":1,"metadata":{"component":%s},"components":%s}`+"\n",
		canon.JSON(component{Type: "application", Name: "dungeonq", Version: os.Args[1]}), canon.JSON(all))
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(os.Args[2], name), content, 0o644) //nolint:gosec // they are published
	}
	must(0, cmp.Or(write("dungeonq.cdx.json", bill), write("THIRD_PARTY_NOTICES.txt", notices)))
}

func noticesOf(module string) (text string) {
	dir := goSays("env", "GOROOT")
	if module != "stdlib" {
		dir = goSays("list", "-m", "-f", "{{.Dir}}", module)
	}
	for _, f := range must(os.ReadDir(dir)) {
		if !f.IsDir() && noticeFile.MatchString(f.Name()) {
			text += string(must(os.ReadFile(filepath.Join(dir, f.Name())))) + "\n"
		}
	}
	return text
}
