import { Container } from "lucide-react";
import { call, useQuery } from "../api/client";
import { useApp } from "../app/context";
import { Button, Section } from "../ui/controls";
import { Loaded } from "../ui/states";
import { Backends } from "./Backends";
import { Hosting } from "./Hosting";
import { Repository } from "./Repository";
import { useReport } from "./useReport";

function SelfHosting() {
  const { app } = useApp();
  const { busy, report, run } = useReport();
  const write = async () => `Added ${(await call("export_dockerfile", { app })).join(" and ")} to the app.`;
  return (
    <Section
      title="Your own server"
      about="A Dockerfile runs the app on any host that takes containers."
      actions={<Button icon={Container} busy={!!busy} onClick={() => run("export", write)}>Add a Dockerfile</Button>}
    >
      {report}
    </Section>
  );
}

export function Publish() {
  const links = useQuery("links", { app: useApp().app });
  return (
    <div className="sheet">
      <Loaded query={links}>
        {(status) => (
          <>
            <Hosting status={status} reload={links.reload} />
            <Backends status={status} reload={links.reload} />
            <Repository status={status} reload={links.reload} />
            <SelfHosting />
          </>
        )}
      </Loaded>
    </div>
  );
}
