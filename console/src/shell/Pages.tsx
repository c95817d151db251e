import { Route, Router, Switch } from "wouter";
import { usePath } from "../address";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { KIND_NAMES, KINDS } from "../kinds";
import { ListPage } from "../pages/objects/ListPage";
import { ObjectPage } from "../pages/objects/ObjectPage";
import { OverviewPage } from "../pages/overview/OverviewPage";
import { ResultsPage } from "../pages/results/ResultsPage";
import { RunPage } from "../pages/run/RunPage";
import { SpendPage } from "../pages/spend/SpendPage";

export function Pages() {
  return (
    <Router hook={usePath}>
      <Switch>
        <Route path="/" component={OverviewPage} />
        <Route path="/spend" component={SpendPage} />
        <Route path="/results" component={ResultsPage} />
        <Route path="/runs/:namespace/:name">{(run) => <RunPage namespace={run.namespace} name={run.name} />}</Route>
        {KIND_NAMES.map((kind) => (
          <Route key={kind} path={`/${KINDS[kind].path}`}>
            <ListPage kind={kind} />
          </Route>
        ))}
        {KIND_NAMES.map((kind) => (
          <Route<{ namespace?: string; name: string }>
            key={kind}
            path={`/${KINDS[kind].path}${KINDS[kind].isNamespaced ? "/:namespace" : ""}/:name`}
          >
            {({ namespace = "", name }) => <ObjectPage kind={kind} namespace={namespace} name={name} />}
          </Route>
        ))}
        <Route>
          <PageHeader title="Not found" />
          <Notice level="inactive">
            No page has this address. Go to the <a href="#/">overview</a>.
          </Notice>
        </Route>
      </Switch>
    </Router>
  );
}
