package dray

import (
	"net/http"
	"strings"
	"testing"
)

const (
	done      = `{"status":204}`
	gone      = `{"status":410,"code":"lease_gone"}`
	ownerDown = `{"status":503,"code":"owner_down"}`
	silent    = `{"status":502,"code":"unanswered"}`
)

func results(each ...string) http.HandlerFunc {
	return answer(200, `{"results":[`+strings.Join(each, ",")+`]}`)
}

func TestOnlyTheItemsThatMayYetSucceedAreSentAgain(t *testing.T) {
	client, mock := newScript(t, 1, Config{}, results(done, ownerDown, gone, silent), results(gone, gone))
	errs := client.Settle(t.Context(), "t",
		Settlement{ReceiptHandle: "a"}, Settlement{ReceiptHandle: "b"},
		Settlement{ReceiptHandle: "c"}, Settlement{ReceiptHandle: "d"})
	for i, want := range []error{nil, ErrLeaseGone, ErrLeaseGone, nil} {
		failsWith(t, errs[i], want)
	}
	equal(t, mock.seen()[1].body, `{"settle":[{"receipt_handle":"b"},{"receipt_handle":"d"}]}`)
}

func TestWhatALeaseThatIsGoneMeansAfterALostAnswer(t *testing.T) {
	client, _ := newScript(t, 1, Config{}, hangUp, results(gone, gone, gone))
	errs := client.Settle(t.Context(), "t",
		Settlement{}, Settlement{HandOffs: []HandOff{{"next", Text("x")}}}, Settlement{Action: ActionExtend})
	for i, want := range []error{nil, ErrOutcomeUnknown, ErrLeaseGone} {
		failsWith(t, errs[i], want)
	}
}

func TestAnAnswerWithTooFewResultsSettlesNothing(t *testing.T) {
	client, _ := newScript(t, 1, Config{}, results())
	failsWith(t, client.Settle(t.Context(), "t", Settlement{})[0], ErrOutcomeUnknown)
}

func TestAReceiveRetriesAConsumeErrorUnlessItIsLasting(t *testing.T) {
	client, mock := newScript(t, 1, Config{},
		answer(200, `{"results":[],"messages":[],"consume_error":{"code":"busy"}}`),
		answer(200, `{"results":[],"messages":[],"consume_error":{"code":"consumer_not_found"}}`))
	failsWith(t, errorOf(client.Receive(t.Context(), "t", ReceiveOptions{})), ErrConsumerNotFound)
	equal(t, len(mock.seen()), 2)
}

func TestAReasonIsCutBetweenCharacters(t *testing.T) {
	equal(t, cutReason(strings.Repeat("€", 400)), strings.Repeat("€", 341))
	equal(t, cutReason("a\xffb"), "a\uFFFDb")
}
