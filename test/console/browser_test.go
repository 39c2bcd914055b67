package console

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

var screenshots = flag.String("screenshots", "", "save a picture of each view in this `directory`")

// patience bounds each wait, and is generous for a busy machine.
const patience = time.Minute

var chromium *rod.Browser

func TestMain(m *testing.M) {
	flag.Parse()
	stop, err := startChromium()
	if err != nil {
		fmt.Fprintf(os.Stderr, "start chromium: %v; make console installs it\n", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func startChromium() (stop func(), err error) {
	profile, err := os.MkdirTemp("", "echolog-chromium-")
	if err != nil {
		return nil, err
	}
	// The sandbox cannot run as root. No name resolves, so the browser reaches nothing but the tests' servers.
	command := []string{
		"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars", "--no-first-run", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--disable-lcd-text", "--font-render-hinting=none", "--lang=en-US",
		"--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1", "--remote-debugging-port=0", "--user-data-dir=" + profile, "about:blank",
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	program, err := harness.StartProgram(ctx, filepath.Join(profile, "log"), command, []string{"TZ=UTC"}, func(context.Context) error {
		portAndPath, err := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		if err != nil {
			return err
		}
		chromium = rod.New().NoDefaultDevice().ControlURL("ws://127.0.0.1:" + strings.Replace(string(portAndPath), "\n", "", 1))
		return chromium.Connect()
	})
	return func() {
		_ = chromium.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = program.Wait(ctx)
		program.Kill()
		_ = os.RemoveAll(profile)
	}, err
}

// tab is a browser window on a console. Its test fails if the page throws, breaks
// its content policy, or asks anything of another origin.
type tab struct {
	*testing.T
	page *rod.Page
	url  string
}

func newWindow(t *testing.T, url string) *tab {
	private, err := chromium.Incognito()
	require.NoError(t, err)
	t.Cleanup(func() { _ = private.Close() })
	page, err := private.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	require.NoError(t, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(page))
	b := &tab{t, page, url}
	b.resize(1280, 860)
	return b
}

func openTab(t *testing.T, url, route string) *tab {
	b := newWindow(t, url)
	var faults []string
	ctx, cancel := context.WithCancel(context.Background())
	var listening sync.WaitGroup
	listening.Go(b.page.Context(ctx).EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source != proto.LogLogEntrySourceNetwork && e.Entry.Level == proto.LogLogEntryLevelError {
				faults = append(faults, e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, url) && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "requested "+e.Request.URL)
			}
		},
	))
	t.Cleanup(func() {
		cancel()
		listening.Wait()
		require.Empty(t, faults)
	})
	require.NoError(t, b.page.Navigate(url+"#"+route))
	b.await(`document.querySelector('h1')`)
	return b
}

func (b *tab) resize(width, height int) {
	require.NoError(b, b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

// eval returns the value of an expression as a string.
func (b *tab) eval(expression string) string {
	b.Helper()
	result, err := b.page.Timeout(patience).Eval("async () => String(await (" + expression + "))")
	require.NoError(b, err)
	return result.Value.Str()
}

func (b *tab) await(condition string) {
	b.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		// During a navigation there is an error.
		result, err := b.page.Timeout(patience).Eval("() => Boolean(" + condition + ")")
		if err == nil && result.Value.Bool() {
			return
		}
		if time.Since(began) > patience {
			b.Fatalf("never true: %s (%v)\nthe page says:\n%s", condition, err, b.eval(`document.body.innerText`))
		}
	}
}

// see waits until an element that matches selector shows text.
func (b *tab) see(selector, text string) {
	b.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text))
}

// visit changes the address, and waits for the new view.
func (b *tab) visit(route string) {
	b.eval(fmt.Sprintf(`new Promise(done => { addEventListener('hashchange', done, {once: true}); location.hash = %q; })`, route))
}

// click uses the mouse, on the last link or button whose text is label. So a dialog's comes first.
func (b *tab) click(label string) {
	b.Helper()
	find := fmt.Sprintf(`[...document.querySelectorAll('a, button')].findLast(e => e.textContent === %q && e.checkVisibility() && !e.disabled && !e.ariaDisabled)`, label)
	// A card that loads meanwhile moves what is below it. A click that then misses does nothing, and is made again.
	aim := `(e => {
		window.missed = true;
		window.aiming?.abort();
		window.aiming = new AbortController();
		addEventListener('click', event => {
			if (window.missed = !e.contains(event.target)) { event.preventDefault(); event.stopImmediatePropagation(); }
		}, {capture: true, once: true, signal: window.aiming.signal});
		e.scrollIntoView({block: 'nearest'});
		const r = e.getBoundingClientRect();
		return (r.x + r.width/2) + ' ' + (r.y + r.height/2);
	})(` + find + `)`
	for range 5 {
		b.await(find)
		var at proto.Point
		_, err := fmt.Sscan(b.eval(aim), &at.X, &at.Y)
		require.NoError(b, err)
		require.NoError(b, b.page.Mouse.MoveTo(at))
		require.NoError(b, b.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
		if b.eval(`window.missed`) != "true" {
			return
		}
	}
	b.Fatalf("the mouse does not reach %q", label)
}

func (b *tab) control(name string) string {
	b.Helper()
	find := fmt.Sprintf(`[...document.querySelectorAll('[name=%q]')].at(-1)`, name)
	b.await(find)
	return find
}

func (b *tab) fill(name, text string) {
	b.Helper()
	b.eval(`(e => { e.focus(); e.select(); })(` + b.control(name) + `)`)
	if text == "" {
		b.press(input.Backspace)
		return
	}
	require.NoError(b, b.page.InsertText(text))
}

func (b *tab) choose(name, value string) {
	b.Helper()
	b.eval(fmt.Sprintf(`(e => { e.value = %q; for (const type of ['input', 'change']) e.dispatchEvent(new Event(type, {bubbles: true})); })(%s)`, value, b.control(name)))
}

func (b *tab) press(keys ...input.Key) { require.NoError(b, b.page.Keyboard.Type(keys...)) }

func (b *tab) closeDialog() {
	b.press(input.Escape)
	b.await(`!document.querySelector('dialog')`)
}

// column returns the texts of a column of the records, counted from 1, once they are read.
func (b *tab) column(index int) []string {
	b.await(`document.querySelector('.status[aria-busy=false]')`)
	return strings.Split(b.eval(fmt.Sprintf(`[...document.querySelectorAll('.records td:nth-child(%d)')].map(e => e.textContent).join('\n')`, index)), "\n")
}

func (b *tab) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	b.await(`!document.querySelector('[aria-busy=true]')`)
	picture, err := b.page.Screenshot(false, nil)
	require.NoError(b, err)
	require.NoError(b, os.MkdirAll(*screenshots, 0o750))
	require.NoError(b, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
