import { Navigate, Outlet, useLocation } from "react-router";
import { auth } from "@/lib/auth";

/** Shows its routes to a signed-in user. Anyone else signs in first, and then comes back. */
export default function RequireUser() {
  const { data, isPending } = auth.useSession();
  const { pathname, search } = useLocation();
  if (data) return <Outlet key={data.user.id} />;
  return isPending ? null : <Navigate to="/sign-in" state={{ from: pathname + search }} replace />;
}
