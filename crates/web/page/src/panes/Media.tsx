import { Images } from "lucide-react";
import { useQuery } from "../api/client";
import { useApp } from "../app/context";
import { Section } from "../ui/controls";
import { PictureView } from "../ui/Picture";
import { Empty, Loaded } from "../ui/states";

export function Media() {
  const { app, live } = useApp();
  const media = useQuery("media", { app }, live.files);
  return (
    <div className="sheet">
      <Section title="Media" about="The images that this app's chats have generated. Each is an ordinary file in the app.">
        <Loaded query={media}>
          {(all) =>
            all.length === 0 ? (
              <Empty icon={Images} title="No images yet">Choose a model that draws, or set image_model in config.toml, and ask for one in the chat.</Empty>
            ) : (
              <div className="pictures">{all.map((picture) => <PictureView key={picture.path} picture={picture} />)}</div>
            )
          }
        </Loaded>
      </Section>
    </div>
  );
}
