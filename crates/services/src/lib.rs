//! Clients for GitHub, Neon, Supabase and Vercel.
