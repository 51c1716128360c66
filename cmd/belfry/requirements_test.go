package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/schematest"
)

// requirements has the tests that show each item of the checklist that was drawn from the standards.
var requirements = []struct {
	items string
	test  func(*testing.T)
}{
	{"B1 B2 A6 A7 D2", TestActions},
	{"B3 B4 B15 B17 B28 S3 S4 S9", TestEveryFaultIsTheStandardsAndValid},
	{"B5 B11 B13 B30 B31 B32 B35 B37 S1 S2 S5 S8 A1", TestEveryReplyAndDeliveryIsValid},
	{"B5 S8", TestBadInputGetsAFaultThatNamesTheCauseAndThePlace},
	{"B6 B21 T1 T2 T3 T4 T6 T7 T9", TestTopicsAreMatchedByNamespace},
	{"B7 B8 B10 A2 T8", TestADeliveryHasWhatItsSubscriberExpects},
	{"B9", TestABacklogArrivesInOrderWhenTheConsumerReturns},
	{"B12 B16 B17 B18 B19 B30", TestTerminationTimes},
	{"B15 B24", TestAFilterThatCannotBeAppliedIsAFault},
	{"B20 B21 B22 B23", TestContentFilters},
	{"B24", TestProducerPropertiesFollowTheBroker},
	{"B25", TestRawDeliveryHasThePayloadAsItsBody},
	{"B26 B27", TestGetCurrentMessage},
	{"B29 B31 A3", TestUnsubscribeEndsDeliveriesAndCountsWhatWaited},
	{"B32 B33 B34", TestAPausedSubscriptionKeepsItsMessages},
	{"B35", TestNotifySentToAPullPointGoesOnlyThere},
	{"B36", TestAPullPointOutlivesItsSubscriptionButNotItsOwnEnd},
	{"B37 B38 B39", TestGetMessagesRemovesTheOldest},
	{"B40", TestDestroyEndsThePullPointItsFeedersAndItsPolls},
	{"BR1 BR2 BR3 BR4 BR5 BR6 BR7 BR10", TestRegistration},
	{"BR8 A2", TestADemandPublisherIsSubscribedToRenewedPausedAndResumed},
	{"R1 R2 R3 R4 R5 R8 D8", TestResourceProperties},
	{"R1 R6 R7 R8", TestResourceLifetimes},
	{"T5 T8", TestIllegalTopicExpressions},
	{"T2 T10", TestTheXPathAndConcreteSetDialects},
	{"T11 T12 T13 T14 T17", TestTopicNamespacesForbidWhatTheyCloseOff},
	{"T11 T14 D9", TestBadTopicNamespacesAreRefusedWithTheirCause},
	{"T15 T16 T17 D7", TestTheTopicSetGrowsUnlessItIsFixed},
	{"S6", TestARejectedMessageGoesToTheDeadLettersAndTheRestGoOn},
	{"S7 S8 S11", TestEveryFormOfARequestGivesTheSameResult},
	{"S7", TestOldAndOddHTTP},
	{"S9 S10", TestOnlyHeadersAimedAtTheBrokerMustBeUnderstood},
	{"A4", TestRepliesFollowWSAddressing},
	{"A4 A5", TestRepliesAndFaultsGoWhereTheRequestSays},
	{"D1 D5", TestTheWSDLStandsAloneAndHasTheAddressThatWasUsed},
}

// notBinding are an option (BR9), advice that needs accounts (B14), and remarks on the published files.
const notBinding = "B14 BR9 D3 D4 D6 D10"

func TestEveryRequirementHasATest(t *testing.T) {
	checklist := must(os.ReadFile(schematest.Shared(t, "wsn-requirements.md")))
	shown := strings.Fields(notBinding)
	for _, r := range requirements {
		shown = append(shown, strings.Fields(r.items)...)
	}
	items := regexp.MustCompile(`(?m)^[-|] \*\*([A-Z]+\d+)\*\*`).FindAllSubmatch(checklist, -1)
	for _, item := range items {
		if !slices.Contains(shown, string(item[1])) {
			t.Errorf("%s has no test", item[1])
		}
	}
	if len(items) < 100 {
		t.Errorf("only %d items were found", len(items))
	}
}
