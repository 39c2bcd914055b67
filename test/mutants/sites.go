package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/echolog/echolog/test/sim/runner"
)

// siteVariable has the number of the site at which a process has its fault.
const siteVariable = "MUTANT_SITE"

// A site is a place where a condition can be flipped or a call dropped.
type site struct {
	number int
	pkg    string
	place  token.Position
	change string
}

func (s site) String() string {
	return fmt.Sprintf("%s:%d: %s", s.place.Filename, s.place.Line, s.change)
}

// dull matches what any test notices, and what changes no behaviour but the log's.
var dull = regexp.MustCompile(`^err [!=]= nil$|\.R?(Lock|Unlock)\(\)$|^panic\(|[lL]ogger(\(\))?\.`)

// instrument returns the edits that put every site of some packages behind a
// switch. So one build serves for all faults.
func instrument(packages []string) (sites []site, edits []runner.Edit, err error) {
	for _, pkg := range packages {
		files, err := filepath.Glob(filepath.Join(pkg, "*.go"))
		if err != nil {
			return nil, nil, err
		}
		declared := false
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			source, err := os.ReadFile(file)
			if err != nil {
				return nil, nil, err
			}
			switched, err := addSwitches(pkg, file, string(source), &sites)
			if err != nil {
				return nil, nil, err
			}
			if !declared {
				switched, declared = declareSwitch(switched), true
			}
			edits = append(edits, runner.Edit{File: file, Old: string(source), New: switched})
		}
	}
	return sites, edits, nil
}

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

func declareSwitch(source string) string {
	return packageClause.ReplaceAllString(source, `$0; import (mutantos "os"; mutantstrconv "strconv")`) +
		fmt.Sprintf("\nvar mutantSite, _ = mutantstrconv.Atoi(mutantos.Getenv(%q))\n", siteVariable)
}

// addSwitches keeps every line where it is.
func addSwitches(pkg, file, source string, sites *[]site) (string, error) {
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, file, source, 0)
	if err != nil {
		return "", err
	}
	opening, closing := make(map[int]string), make(map[int]string)
	wrap := func(node ast.Node, change, before, after string) {
		from, until := positions.Position(node.Pos()), positions.Position(node.End())
		text, _, _ := strings.Cut(source[from.Offset:until.Offset], "\n")
		if !dull.MatchString(text) {
			s := site{number: len(*sites) + 1, pkg: pkg, place: from, change: change + " " + text}
			*sites = append(*sites, s)
			opening[from.Offset] += fmt.Sprintf(before, s.number)
			closing[until.Offset] = after + closing[until.Offset]
		}
	}
	dropCalls := func(statements []ast.Stmt) {
		for _, statement := range statements {
			if expression, isExpression := statement.(*ast.ExprStmt); isExpression {
				wrap(expression, "drop", "if mutantSite != %d { ", " }")
			}
		}
	}
	ast.Inspect(tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.IfStmt:
			wrap(node.Cond, "flip", "(mutantSite == %d) != (", ")")
		case *ast.BlockStmt:
			dropCalls(node.List)
		case *ast.CaseClause:
			dropCalls(node.Body)
		}
		return true
	})
	var switched strings.Builder
	for offset := range len(source) {
		switched.WriteString(closing[offset] + opening[offset] + source[offset:offset+1])
	}
	return switched.String(), nil
}
