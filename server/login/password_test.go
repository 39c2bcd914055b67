package login

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/internal/sasl"
)

const password = "pä,ss=word"

var (
	here, there = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}
	credentials = sync.OnceValues(func() ([]codec.Credential, error) { return sasl.NewCredentials(password) })
)

func verifierOf(current *policy.Policy, issuer *Issuer) *Verifier {
	return NewVerifier(Config{Policy: func() *policy.Policy { return current }, Admin: func() []codec.Credential { return nil }, Issuer: issuer})
}

func policyOf(tb testing.TB, secret string, others ...codec.User) *policy.Policy {
	both, err := credentials()
	require.NoError(tb, err)
	return policy.New(policy.Contents{Secret: []byte(secret), Users: append(others,
		codec.User{Name: "a,b=c", Credentials: both, Created: 7}, codec.User{Name: "only512", Credentials: both[1:], Created: 8})})
}

func ignore(*RefusalError) {}

// logIn plays a client, and returns how many messages it sent.
func logIn(t *testing.T, a *Attempt, user, password string) (identity *Identity, sent int, err error) {
	if a.Mechanism == sasl.Plain {
		_, identity, err = a.Step(t.Context(), "\x00"+user+"\x00"+password)
		return identity, 1, err
	}
	prover, err := sasl.Hash(sasl.SCRAM(a.Mechanism)).NewClientUnprepped(user, password, "")
	require.NoError(t, err)
	for conversation, reply := prover.NewConversation(), ""; ; {
		message, err := conversation.Step(reply)
		require.NoError(t, err)
		if conversation.Done() {
			return identity, sent, nil
		}
		sent++
		if reply, identity, err = a.Step(t.Context(), message); err != nil {
			return identity, sent, err
		}
	}
}

func TestARefusalIsTheSameAndAsLateWhetherOrNotTheUserExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, mechanism := range []string{sasl.SCRAMSHA256, sasl.SCRAMSHA512, sasl.Plain} {
			v, began := verifierOf(policyOf(t, "secret"), nil), time.Now()
			identity, _, err := logIn(t, v.Begin(mechanism, here, ignore), "a,b=c", password)
			require.NoError(t, err)
			require.Equal(t, &Identity{User: "a,b=c", Created: 7}, identity)
			require.Zero(t, time.Since(began))

			seen, reasons := map[string]bool{}, map[string]string{}
			for _, user := range []string{"a,b=c", "nobody", "admin"} {
				began := time.Now()
				identity, sent, err := logIn(t, v.Begin(mechanism, here, func(r *RefusalError) { reasons[r.User] = r.Reason }), user, "wrong")
				require.Nil(t, identity)
				require.ErrorIs(t, err, errcode.AuthenticationFailed)
				require.Equal(t, VerdictDelay, time.Since(began))
				seen[fmt.Sprint(sent, errcode.AsError(err))] = true
			}
			require.Len(t, seen, 1)
			require.Equal(t, map[string]string{"a,b=c": "wrong password", "nobody": "no such user", "admin": "no such user"}, reasons)

			_, _, err = logIn(t, v.Begin(mechanism, here, ignore), "only512", password)
			require.Equal(t, mechanism == sasl.SCRAMSHA256, err != nil)
		}
	})
}

func TestDecoysLookLikeUsersAndAreTheSameOnEveryBroker(t *testing.T) {
	byJava := codec.User{Name: "java", Credentials: []codec.Credential{{Mechanism: codec.ScramSHA256, Iterations: 8192, Salt: []byte("1bcdefghij0123456789abcdef")}}}
	before, after := policyOf(t, "secret"), policyOf(t, "secret", byJava)
	one, other := verifierOf(after, nil), verifierOf(after, nil)
	shapes := map[shape]int{}
	for n := range 100 {
		name := fmt.Sprint("nobody", n)
		decoy := one.decoy(after, name, codec.ScramSHA256)
		require.Equal(t, decoy, other.decoy(after, name, codec.ScramSHA256))
		require.NotEqual(t, decoy.Salt, other.decoy(after, name, codec.ScramSHA512).Salt)
		require.NotEqual(t, decoy.Salt, other.decoy(policyOf(t, "another secret", byJava), name, codec.ScramSHA256).Salt)
		if shapes[shapeOf(decoy)]++; decoy.Iterations == sasl.Iterations {
			require.Equal(t, decoy, other.decoy(before, name, codec.ScramSHA256), "a new user changed a decoy of another shape")
		}
	}
	require.Len(t, shapes, 2)
	require.Greater(t, shapes[shapeOf(byJava.Credentials[0])], 25)
}

func TestASuspectWaitsForGoodNewsTooAndOthersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := verifierOf(policyOf(t, "secret"), nil)
		for v.bucket(here) == v.bucket(there) {
			v = verifierOf(policyOf(t, "secret"), nil)
		}
		took := func(from net.Addr) time.Duration {
			began := time.Now()
			_, _, err := logIn(t, v.Begin(sasl.Plain, from, ignore), "a,b=c", password)
			require.NoError(t, err)
			return time.Since(began)
		}
		for range 100 {
			v.Blame(here)
		}
		require.Equal(t, VerdictDelay, took(here))
		v.suspectsTurn <- struct{}{}
		require.Zero(t, took(there))
		<-v.suspectsTurn
		time.Sleep(maxDebt)
		require.Zero(t, took(here))
	})
}

func TestAPolicyThatIsBeingRebuiltRefusesNobodyForGood(t *testing.T) {
	v := verifierOf(policy.Awaiting([]int32{2}), nil)
	for _, user := range []string{"alice", "admin"} {
		_, _, err := logIn(t, v.Begin(sasl.SCRAMSHA256, here, func(*RefusalError) { t.Error("refused") }), user, password)
		require.True(t, errcode.Of(err).Retriable(), "%v", err)
	}
}

func TestARepeatedNonceNeedsTheProofOfThisExchange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := verifierOf(policyOf(t, "secret"), nil)
		both, _ := credentials()
		const bare = "n=a=2Cb=3Dc,r=own"
		final := func(challenge, password string) string {
			salted, err := pbkdf2.Key(sha256.New, password, both[0].Salt, sasl.Iterations, sha256.Size)
			require.NoError(t, err)
			signed := "c=biws,r=own" + challenge[len("r="):strings.Index(challenge, ",")]
			key := sasl.HMAC(codec.ScramSHA256, salted, "Client Key")
			subtle.XORBytes(key, key, sasl.HMAC(codec.ScramSHA256, sasl.Digest(codec.ScramSHA256, key), bare+","+challenge+","+signed))
			return signed + ",p=" + base64.StdEncoding.EncodeToString(key)
		}
		passes := func(answer func(challenge string) string) bool {
			a := v.Begin(sasl.SCRAMSHA256, here, ignore)
			challenge, _, err := a.Step(t.Context(), "n,,"+bare)
			require.NoError(t, err)
			_, identity, _ := a.Step(t.Context(), answer(challenge))
			return identity != nil
		}
		var overheard string
		require.True(t, passes(func(challenge string) string { overheard = final(challenge, password); return overheard }))
		require.False(t, passes(func(challenge string) string { return final(challenge, "wrong") }))
		require.False(t, passes(func(string) string { return overheard }))
	})
}

func TestNobodyActsAsAnotherUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := verifierOf(policyOf(t, "secret"), nil)
		for mechanism, message := range map[string]string{sasl.Plain: "admin\x00only512\x00" + password, sasl.SCRAMSHA512: "n,a=admin,n=only512,r=x"} {
			_, _, err := v.Begin(mechanism, here, ignore).Step(t.Context(), message)
			require.ErrorContains(t, err, "another user")
		}
	})
}
