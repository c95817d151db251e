"""The one workflow, which interprets every Swarm's graph. Recorded histories must replay on it."""

import statistics
from dataclasses import replace

from temporalio import workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from godotz.swarm import protocol
    from godotz.swarm.crew import Crew, run_activity, together
    from godotz.swarm.protocol import ACCEPT_FROM, REVISE_FROM, Node, Outline, Panel, Start, Task

# Reviews by the work item that they concern. None stands for the work as a whole.
_Objections = dict[int | None, list[Task]]


@workflow.defn(name=protocol.WORKFLOW)
class SwarmWorkflow:
    _crew: Crew

    @workflow.run
    async def run(self, start: Start) -> None:
        self._crew = Crew(Outline([], 0))
        try:
            outline: Outline = await run_activity(protocol.READ_OUTLINE, start, Outline)
            self._crew = Crew(outline)
            reviewers = {member for panel in outline.panels for member in panel.members}
            branches = [self._work(node) for node in outline.nodes if node.id not in reviewers]
            await together([*branches, *map(self._review, outline.panels)], outline.seconds)
        except ApplicationError as error:
            self._crew.report_failure(error)
            raise

    async def _work(self, node: Node) -> None:
        await self._crew.wait_for(node.deps)
        await self._crew.perform(node, self._crew.tasks_of(node))

    async def _review(self, panel: Panel) -> None:
        """Round by round: verifiers first, since a critic's opinion of work that fails its tests is wasted."""
        crew = self._crew
        await crew.wait_for([dep for id_ in panel.members for dep in crew.nodes[id_].deps if dep not in panel.members])
        since, pending = 0, self._units(panel, 0, 0)
        for round_ in range(panel.max_rounds + 1):
            pending = [replace(unit, round=round_, since=since) for unit in pending]
            failed = await self._verify(panel, pending, round_, since)
            verified = [] if None in failed else [unit for unit in pending if unit.item not in failed]
            doubted, lowest = await self._criticise(panel, verified)
            if not (failed or doubted):
                break
            if round_ == panel.max_rounds:
                await self._arbitrate(panel, [unit for unit in pending if unit.item in doubted], failed, doubted)
                break
            if lowest < REVISE_FROM and panel.planner:
                since = round_ + 1
                await self._replan(panel, since, [review for reviews in doubted.values() for review in reviews])
                pending = self._units(panel, since, since)
            else:
                pending = await self._revise(panel, round_ + 1, since, failed | doubted)
        crew.conclude(panel.members)

    def _units(self, panel: Panel, round_: int, since: int) -> list[Task]:
        """What is reviewed at a time: each work item of a lone subject, or else all the work."""
        if len(panel.subjects) == 1:
            return self._crew.tasks_of(self._crew.nodes[panel.subjects[0]], round_, since)
        return [Task(panel.subjects[0], round=round_, since=since)]

    async def _opinions(
        self, reviewer: str, units: list[Task], feedback: _Objections | None = None
    ) -> dict[Task, float]:
        node = self._crew.nodes[reviewer]
        tasks = [replace(unit, agent=reviewer, attempt=0) for unit in units]
        return await self._crew.perform(node, tasks, feedback, is_last=False)

    async def _verify(self, panel: Panel, units: list[Task], round_: int, since: int) -> _Objections:
        nodes, failed = self._crew.nodes, _Objections()
        if any(nodes[subject].edits for subject in panel.subjects):  # a revision of one item can break another
            units = self._units(panel, round_, since)
        for verifier in panel.verifiers:
            # A test suite runs even for an empty plan, since earlier agents may have made edits.
            whole = [Task(verifier, round=round_, since=since)] if nodes[verifier].reviews_whole else None
            for review, score in (await self._opinions(verifier, whole or units)).items():
                if score < ACCEPT_FROM:
                    failed.setdefault(review.item, []).append(review)
        return failed

    async def _criticise(self, panel: Panel, units: list[Task]) -> tuple[_Objections, float]:
        """Also the lowest median score of anything that fell short of the quorum."""
        by_item: dict[int | None, dict[Task, float]] = {}

        async def ask(critic: str) -> None:
            for review, score in (await self._opinions(critic, units)).items():
                by_item.setdefault(review.item, {})[review] = score

        await together(map(ask, panel.critics))
        short = {
            item: scores
            for item, scores in by_item.items()
            if sum(s >= ACCEPT_FROM for s in scores.values()) < panel.quorum
        }
        doubted = {
            item: [review for review, score in scores.items() if score < ACCEPT_FROM] for item, scores in short.items()
        }
        return doubted, min((statistics.median(scores.values()) for scores in short.values()), default=1)

    async def _revise(self, panel: Panel, round_: int, since: int, objections: _Objections) -> list[Task]:
        """Returns what must be reviewed again."""

        async def revise(subject: str) -> None:
            node = self._crew.nodes[subject]
            tasks = [task for task in self._crew.tasks_of(node, round_, since) if objections.keys() & {None, task.item}]
            await self._crew.perform(node, tasks, objections)

        await together(map(revise, panel.subjects))
        return [unit for unit in self._units(panel, round_, since) if objections.keys() & {None, unit.item}]

    async def _replan(self, panel: Panel, round_: int, reviews: list[Task]) -> None:
        crew, planner = self._crew, self._crew.nodes[panel.planner or ""]
        await crew.discard_edits(panel.subjects)
        await crew.perform(planner, crew.tasks_of(planner, round_, round_), {None: reviews})
        work = [(crew.nodes[subject], crew.tasks_of(crew.nodes[subject], round_, round_)) for subject in panel.subjects]
        if not any(tasks for _, tasks in work):
            raise ApplicationError(f"'{planner.id}' was asked to plan again, and planned nothing.", type="Rejected")
        await together(crew.perform(node, tasks) for node, tasks in work)

    async def _arbitrate(self, panel: Panel, units: list[Task], failed: _Objections, doubted: _Objections) -> None:
        """An arbiter can overrule critics, and not a verifier."""
        standing = [review for reviews in (failed or doubted).values() for review in reviews]
        if panel.arbiter and not failed:
            rulings = await self._opinions(panel.arbiter, units, doubted)
            standing = [ruling for ruling, score in rulings.items() if score < ACCEPT_FROM]
        if standing:
            self._crew.mark(standing[0].agent, "Failed")
            await run_activity(protocol.REJECT, standing[0], type(None), standing[0])
