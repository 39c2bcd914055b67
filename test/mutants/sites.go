package main

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/echolog/echolog/test/sim/runner"
)

const (
	// siteVariable has the number of the site at which a process has its fault.
	siteVariable = "MUTANT_SITE"
	// traceVariable names a file, to which a process adds the number of each site that it reaches.
	traceVariable = "MUTANT_TRACE"
	// noSite plants no fault: sites count from 1.
	noSite = 0
)

// A site is a place where a condition can be flipped or a call dropped.
type site struct {
	number int
	pkg    string
	place  token.Position
	change string
	// repeats counts the earlier sites of the file with the same change.
	repeats int
}

// rank orders the sites for a sample. It does not depend on other sites, so an edit
// of the product leaves most of a sample as it was.
func (s site) rank(seed uint64) string {
	sum := sha256.Sum256(fmt.Appendln(nil, seed, s.place.Filename, s.change, s.repeats))
	return string(sum[:])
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
			edits = append(edits, runner.Edit{File: file, Old: string(source), New: switched})
		}
		last := &edits[len(edits)-1]
		last.New = declareSwitch(last.New, len(sites))
	}
	return sites, edits, nil
}

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

const (
	switchImports = `; import (mutantos "os"; mutantstrconv "strconv"; mutantatomic "sync/atomic")`
	switchSource  = `
var (
	mutantSite, _  = mutantstrconv.Atoi(mutantos.Getenv(%q))
	mutantTrace, _ = mutantos.OpenFile(mutantos.Getenv(%q), mutantos.O_WRONLY|mutantos.O_APPEND, 0)
	mutantReached  [%d + 1]mutantatomic.Bool
)

func mutant(site int) bool {
	if mutantTrace != nil && !mutantReached[site].Swap(true) {
		mutantTrace.WriteString(mutantstrconv.Itoa(site) + "\n")
	}
	return site == mutantSite
}
`
)

func declareSwitch(source string, lastSite int) string {
	return packageClause.ReplaceAllString(source, "$0"+switchImports) + fmt.Sprintf(switchSource, siteVariable, traceVariable, lastSite)
}

// checkedCall returns the call of "err := call()", which is how a sync or a rename is written.
func checkedCall(statement ast.Stmt) (ast.Expr, bool) {
	assignment, assigns := statement.(*ast.AssignStmt)
	if !assigns || len(assignment.Lhs) != 1 || types.ExprString(assignment.Lhs[0]) != "err" {
		return nil, false
	}
	call, calls := assignment.Rhs[0].(*ast.CallExpr)
	return call, calls
}

// addSwitches keeps every line where it is.
func addSwitches(pkg, file, source string, sites *[]site) (string, error) {
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, file, source, 0)
	if err != nil {
		return "", err
	}
	opening, closing := make(map[int]string), make(map[int]string)
	repeats := make(map[string]int)
	wrap := func(node ast.Node, change, before, after string) {
		from, until := positions.Position(node.Pos()), positions.Position(node.End())
		text, _, _ := strings.Cut(source[from.Offset:until.Offset], "\n")
		if !dull.MatchString(text) {
			s := site{number: len(*sites) + 1, pkg: pkg, place: from, change: change + " " + text}
			s.repeats = repeats[s.change]
			repeats[s.change]++
			*sites = append(*sites, s)
			opening[from.Offset] += fmt.Sprintf(before, s.number)
			closing[until.Offset] = after + closing[until.Offset]
		}
	}
	dropCalls := func(statements []ast.Stmt) {
		for _, statement := range statements {
			if expression, isExpression := statement.(*ast.ExprStmt); isExpression {
				wrap(expression, "drop", "if !mutant(%d) { ", " }")
			}
		}
	}
	flip := func(condition ast.Expr) { wrap(condition, "flip", "mutant(%d) != (", ")") }
	ast.Inspect(tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.IfStmt:
			flip(node.Cond)
			if call, found := checkedCall(node.Init); found {
				wrap(call, "drop", "func() error { if mutant(%d) { return nil }; return ", " }()")
			}
		case *ast.SwitchStmt:
			for _, clause := range node.Body.List {
				if conditions := clause.(*ast.CaseClause).List; node.Tag == nil && len(conditions) > 0 {
					flip(conditions[0])
				}
			}
		case *ast.CommClause:
			dropCalls(node.Body)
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
